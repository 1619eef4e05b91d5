package server

import (
	"context"

	"sluice/app/internal/config"
	"sluice/app/internal/installation"
	"sluice/app/internal/kafka"
	"sluice/app/internal/monitor"
	"sluice/app/internal/privacy"
	"sluice/app/verify"
	"sluice/handlers/ingest"
	"sluice/handlers/order"
	"sluice/handlers/scoring"
	"sluice/handlers/scoring/state"
)

// services holds the parts that can be made only once the servers are up.
type services struct {
	installation.Installation
	publisher *kafka.Publisher

	// validator checks orders against the rules that are live when it is called.
	validator func() order.Validator
	waiter    *ingest.Waiter
	epochs    *state.Epochs
	updater   *state.Updater
	scorer    *scoring.Scorer
	eraser    *privacy.Eraser
	verifier  *verify.Verifier
	pipeline  *monitor.Watch
	backlogs  *monitor.Backlogs
}

// purpose says what services are made for.
type purpose int

const (
	forServing   purpose = iota
	forVerifying         // one run of sluice verify, with no handlers or chores
)

// newServices makes the services. A rebuild of the windows that they begin lasts until workCtx ends.
func newServices(workCtx context.Context, p *process, inst installation.Installation, publisher *kafka.Publisher, use purpose) *services {
	cfg, st := p.cfg, p.stores
	metrics := scoring.NewMetrics(p.metrics)
	waiter := ingest.NewWaiter(st.orders, st.letters)
	epochs := &state.Epochs{
		Rulebook: inst.Rulebook, Orders: st.orders, Feedback: st.feedback, Redis: p.clients.Redis, Prefix: inst.RedisPrefix,
		Log: p.log, Rebuilds: metrics.Rebuilds, ProcessContext: workCtx,
	}
	updater := &state.Updater{Epochs: epochs}
	scorer := &scoring.Scorer{
		Epochs: epochs, Orders: st.orders, Signals: p.registry.Signals(), OnStored: waiter.Stored,
		Publisher: publisher, Topic: cfg.DecidedTopic, Metrics: metrics,
	}
	if use == forServing && cfg.HasRole(config.RoleScore) {
		scorer.Lists = st.lists.NewIndex()
		epochs.OnNewEpoch = scorer.Lists.Refresh
	}

	pipeline := newPipeline(p)
	backlogs := &monitor.Backlogs{Pipeline: pipeline, Admin: p.clients.Admin, ExpectsWorker: expectsWorker(p)}
	stuck := monitor.StuckJobs{DB: p.clients.DB, Health: p.health}
	if use == forVerifying {
		stuck.Backlogs = backlogs
	}

	incoming := verify.Subscription{Topic: cfg.OrdersTopic, Group: cfg.Group}
	replays := verify.Subscription{Topic: cfg.ReplaysTopic, Group: cfg.Group + config.ReplaysSuffix}
	deadLetters := verify.Subscription{Topic: cfg.DeadLettersTopic, Group: cfg.GroupOf(config.RoleDeadLetters)}
	audit := verify.Subscription{Topic: cfg.AuditTopic, Group: cfg.GroupOf(config.RoleAudit)}
	eraser := &privacy.Eraser{
		DB: p.clients.DB, Kafka: p.clients.Admin, Windows: updater,
		Orders: st.orders, Letters: st.letters, Payments: st.payments, Paid: st.orderPayments, Webhooks: st.webhooks,
		Incoming: incoming, Replays: replays, DeadLetters: deadLetters, DecidedTopic: cfg.DecidedTopic,
	}
	verifier := &verify.Verifier{
		DB: p.clients.DB, Kafka: p.clients.Admin, Publisher: publisher, Cards: p.cards, Log: p.log,
		Orders: st.orders, Letters: st.letters, Payments: st.payments, Wallets: st.wallets, Trail: st.trail, Keys: st.keys,
		Losses: st.losses, Verdicts: newVerdicts(p), Epochs: epochs, Eraser: eraser, Stuck: stuck.List,
		Handler: string(config.RoleScore), Incoming: incoming, Replays: replays, DeadLetters: deadLetters, Audit: audit,
		DecidedTopic: cfg.DecidedTopic, Topics: cfg.Names(), Retention: cfg.Retention,
	}
	epochs.CheckRestore = verifier.CheckRestore // each needs the other

	validator := func() order.Validator {
		_, live := inst.Rulebook.Live()
		return order.Validator{Currency: live.Currency, Cards: p.cards}
	}
	return &services{
		Installation: inst, publisher: publisher, validator: validator, waiter: waiter, epochs: epochs, updater: updater,
		scorer: scorer, eraser: eraser, verifier: verifier, pipeline: pipeline, backlogs: backlogs,
	}
}
