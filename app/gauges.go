package app

func (a *App) gaugeChores() []Chore { return nil }
