package server

import (
	"context"
	"net/http"

	"sluice/app/api"
	"sluice/app/internal/apikey"
	"sluice/app/internal/chore"
	"sluice/app/internal/config"
	"sluice/app/internal/connect"
	"sluice/app/internal/console"
	"sluice/handlers/ingest"
	"sluice/handlers/scoring/state"
	"sluice/middleware/consumer"
	"sluice/middleware/fault"
)

// newHTTPServer returns a server of the probes alone. Its Open adds the API.
func newHTTPServer(p *process) *api.Server {
	return api.NewServer(api.Process{
		Dev: p.cfg.Dev, Limits: p.cfg.Limits, Log: p.log, Metrics: p.metrics,
		Probe: p.probes.Down, Held: p.hold.Reason, Stuck: p.health.Stuck,
	})
}

// openKeys returns the cache of API keys. If this process asks for keys, it loads them, and keeps them fresh until workCtx ends.
func openKeys(ctx, workCtx context.Context, p *process) (*apikey.Cache, error) {
	keys := apikey.NewCache(p.stores.keys)
	if p.cfg.Dev || !p.cfg.HasRole(config.RoleAPI) {
		return keys, nil
	}
	if err := connect.Await(ctx, p.log, fault.Postgres, func() error { return keys.Refresh(ctx) }); err != nil {
		return nil, err
	}
	if all, err := keys.List(ctx); err == nil && len(all) == 0 {
		p.log.Warn("there is no API key yet; make one with: sluice keys create --role admin")
	}
	go chore.Repeat(workCtx, consumer.Chore{Name: "load the API keys", Pause: apikey.RefreshInterval, Do: keys.Refresh}, p.log)
	return keys, nil
}

// newBackend returns what the API acts on, or nil for a process that serves no API. The console calls the API through self.
func newBackend(p *process, svc *services, keys *apikey.Cache, self http.Handler) *api.Backend {
	cfg, st := p.cfg, p.stores
	if !cfg.HasRole(config.RoleAPI) {
		return nil
	}
	return &api.Backend{
		Validator: svc.validator,
		Ingester:  &ingest.Ingester{Claims: st.claims, Publisher: svc.publisher, Topic: cfg.OrdersTopic},
		Waiter:    svc.waiter,
		Orders:    st.orders,
		Letters:   st.letters,
		Groups:    newGroups(p),
		Verifier:  svc.verifier,
		Feedback:  st.feedback,
		Epochs:    svc.epochs,
		Rules:     &state.Deployer{Epochs: svc.epochs, Signals: p.registry.Signals().Names()},
		Windows:   svc.updater,
		Lists:     st.lists,
		Wallets:   st.wallets,
		Payments:  st.payments,
		Paid:      st.orderPayments,
		Webhooks:  st.webhooks,
		Trail:     st.trail,
		Ledger:    st.ledger,
		Losses:    st.losses,
		Keys:      keys,
		Insight:   api.Insight{Pipeline: svc.pipeline},
		Privacy:   api.Privacy{Eraser: svc.eraser},
		Pages:     console.Console{API: self, Log: p.log, Demo: cfg.Demo}.Pages(),
		Lag:       func(ctx context.Context) (int64, error) { return p.clients.Admin.Lag(ctx, cfg.Group, cfg.OrdersTopic) },
	}
}
