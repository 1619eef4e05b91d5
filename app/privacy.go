package app

import "sluice/app/api"

// Expiry says how long orders are kept.
type Expiry struct{}

func (a *App) privacy() api.Privacy { return api.Privacy{} }

func (a *App) expiryChores() []Chore { return nil }
