package server

import (
	"context"
	"net/http"

	"sluice/app/api"
	"sluice/app/internal/apikey"
	"sluice/app/internal/kafka"
	"sluice/app/internal/monitor"
	"sluice/app/verify"
	"sluice/handlers/deadletter"
	"sluice/handlers/feedback"
	"sluice/handlers/ingest"
	"sluice/handlers/scoring"
	"sluice/handlers/scoring/lists"
	"sluice/handlers/scoring/state"
	"sluice/handlers/sink"
	"sluice/middleware/fault"
)

// services are the parts that need the servers to be up.
type services struct {
	redisPrefix string
	publisher   *kafka.Publisher
	poison      *kafka.LetterPublisher

	rulebook *state.Rulebook
	epochs   *state.Epochs
	updater  *state.Updater
	scorer   *scoring.Scorer
	orders   *sink.Store
	letters  *deadletter.Store
	claims   *ingest.Claims
	waiter   *ingest.Waiter
	verifier *verify.Verifier
	feedback *feedback.Store
	lists    *lists.Store
	pipeline *monitor.Watch
	keys     *apikey.Cache
}

func (s *services) close() {
	// Each message's own error went to its caller.
	if s.publisher != nil {
		_ = s.publisher.Close()
	}
	if s.poison != nil {
		_ = s.poison.Close()
	}
}

// start waits for the servers and makes the services, which last as long as life.
func (a *App) start(ctx, life context.Context) error {
	if err := a.await(ctx, fault.Postgres, func() error { return a.prepareDatabase(ctx) }); err != nil {
		return err
	}
	if err := a.await(ctx, fault.Redis, func() error { return a.redis.Ping(ctx).Err() }); err != nil {
		return err
	}
	if err := a.await(ctx, fault.Kafka, func() error { return a.prepareKafka(ctx) }); err != nil {
		return err
	}
	if err := a.openKeys(ctx, life); err != nil {
		return err
	}
	a.assemble(life)
	if a.cfg.has(RoleScore) {
		a.scorer.Lists = a.lists.NewIndex()
		a.epochs.OnNewEpoch = a.scorer.Lists.Refresh
	}
	return a.await(ctx, fault.Kafka, func() error { return a.vetAtStart(ctx) })
}

func (a *App) assemble(life context.Context) {
	a.rulebook.UseCardKey(a.cardKey())
	a.orders, a.claims = sink.New(a.db), ingest.NewClaims(a.db)
	a.letters = deadletter.New(deadletter.Config{DB: a.db, ReplayTopic: a.cfg.ReplaysTopic, Cards: a.cardKey(), OrderID: a.orderIDOf})
	a.waiter = ingest.NewWaiter(a.orders, a.letters)
	a.feedback, a.lists = feedback.New(a.db, a.cfg.DecidedTopic), &lists.Store{DB: a.db, Cards: a.cardKey(), Publish: state.NextEpoch}
	metrics := scoring.NewMetrics(a.metrics)
	a.epochs = &state.Epochs{
		Rulebook: a.rulebook, Orders: a.orders, Feedback: a.feedback, Redis: a.redis, Prefix: a.redisPrefix,
		Log: a.log, Rebuilds: metrics.Rebuilds, Life: life, CheckRestore: a.vet,
	}
	a.updater = &state.Updater{Epochs: a.epochs}
	a.scorer = &scoring.Scorer{
		Epochs: a.epochs, Orders: a.orders, Signals: a.signals, OnStored: a.waiter.Stored,
		Publisher: a.publisher, Topic: a.cfg.DecidedTopic, Metrics: metrics,
	}
	a.verifier, a.pipeline = a.newVerifier(), monitor.NewWatch(a.groups(), a.registrations(), a.cfg.Group)
}

// backend is nil for a process that serves no API.
func (a *App) backend(front http.Handler) *api.Backend {
	if !a.cfg.has(RoleAPI) {
		return nil
	}
	return &api.Backend{
		Validator: a.validator,
		Ingester:  &ingest.Ingester{Claims: a.claims, Publisher: a.publisher, Topic: a.cfg.OrdersTopic},
		Waiter:    a.waiter,
		Orders:    a.orders,
		Letters:   a.letters,
		Groups:    a.groups(),
		Verifier:  a.verifier,
		Feedback:  a.feedback,
		Epochs:    a.epochs,
		Rules:     &state.Deployer{Epochs: a.epochs, Signals: a.signals.Names()},
		Windows:   a.updater,
		Lists:     a.lists,
		Wallets:   a.wallets,
		Payments:  a.payments,
		Paid:      a.paid,
		Webhooks:  a.webhooks,
		Trail:     a.trail,
		Ledger:    a.ledger,
		Losses:    a.losses,
		Keys:      a.keys,
		Insight:   api.Insight{Pipeline: a.pipeline},
		Privacy:   a.privacy(),
		Pages:     a.pages(front),
		Lag:       func(ctx context.Context) (int64, error) { return a.admin.Lag(ctx, a.cfg.Group, a.cfg.OrdersTopic) },
	}
}
