package app

import (
	"net/http"

	"sluice/app/api"
)

func (a *App) insight() api.Insight { return api.Insight{} }

func (a *App) pages(http.Handler) []api.Mount { return nil }
