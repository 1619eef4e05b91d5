package server

import (
	"context"

	"sluice/app/api"
	"sluice/app/internal/apikey"
	"sluice/middleware/fault"
	"sluice/migrations"
)

// WithKeys works on the keys of a database, which may be empty, with no other server.
func WithKeys(ctx context.Context, databaseURL string, work func(apikey.Store) error) error {
	db, err := openDatabase(databaseURL)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := migrations.Apply(ctx, db.DB); err != nil {
		return explain(fault.Postgres, err)
	}
	return work(apikey.Store{DB: db})
}

// Routes lists what the App serves over HTTP, with the role that each needs. Call it once the App is Ready.
func (a *App) Routes() []api.Route { return a.front.Routes() }

// openKeys reads the keys, and keeps them fresh for as long as life lasts.
func (a *App) openKeys(ctx, life context.Context) error {
	a.keys = apikey.NewCache(apikey.Store{DB: a.db})
	if a.cfg.Dev || !a.cfg.has(RoleAPI) {
		return nil
	}
	if err := a.await(ctx, fault.Postgres, func() error { return a.keys.Refresh(ctx) }); err != nil {
		return err
	}
	if all, err := a.keys.List(ctx); err == nil && len(all) == 0 {
		a.log.Warn("there is no API key yet; make one with: sluice keys create --role admin")
	}
	go repeat(life, Chore{Name: "load the API keys", Pause: apikey.RefreshInterval, Do: a.keys.Refresh}, a.log)
	return nil
}
