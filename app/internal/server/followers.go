package server

import (
	"context"
	"slices"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"sluice/app/internal/loss"
	"sluice/handlers/audit"
	"sluice/handlers/ledger"
	"sluice/handlers/notify"
	"sluice/handlers/order"
	"sluice/handlers/payment"
	"sluice/handlers/scoring/state"
	"sluice/handlers/sink"
	"sluice/handlers/wallet"
)

// stores are the tables of the services that act on a verdict. Making them connects to nothing.
type stores struct {
	wallets  *wallet.Store
	payments *payment.Store
	paid     *sink.Payments
	webhooks *notify.Store
	trail    *audit.Trail
	ledger   *ledger.Store
	losses   *loss.Store
}

func (a *App) newStores() stores {
	return stores{
		wallets:  wallet.New(a.db),
		payments: &payment.Store{DB: a.db, Topic: a.cfg.PaymentsTopic},
		paid:     sink.NewPayments(a.db),
		webhooks: &notify.Store{DB: a.db},
		trail:    audit.NewTrail(a.db),
		ledger:   ledger.New(a.db),
		losses:   &loss.Store{DB: a.db, Kafka: a.admin},
	}
}

// registerBuiltIn registers Sluice's own handlers, in the same way as a program's Setup does.
func (a *App) registerBuiltIn() {
	a.registerScoring()
	a.registerPayments()
	a.registerNotifications()
	Register(a, Handler[*order.Notice]{
		Name: "order-payments", Role: RoleAPI, Topic: a.cfg.PaymentsTopic, Decode: readNotice, HandleBatch: a.paid.HandleBatch,
	})
	Register(a, Handler[audit.Event]{Name: string(RoleAudit), Topic: a.cfg.AuditTopic, HandleBatch: a.trail.HandleBatch})
	if a.runsLedger() {
		a.registerLedger()
	}
}

func readNotice(r Record) (*order.Notice, error) { return order.ReadNotice(r.Payload) }

func (a *App) registerPayments() {
	p := a.cfg.Payment
	service := payment.New(payment.Config{
		Store: a.payments, Provider: p.Provider, MaxWait: p.MaxWait, Log: a.log, Metrics: a.metrics,
		HTTP: &payment.HTTPProvider{URL: p.URL, Token: p.Token, Timeout: p.Timeout, KeyLife: p.KeyLife, Log: a.log},
	})
	chores := []Chore{{Name: "count open payments", Pause: 30 * time.Second, Retry: 5 * time.Second, Do: service.CountOpen}}
	if service.HasProvider() {
		chores = append(chores, Chore{Name: "retry pending payments", Pause: 500 * time.Millisecond, Do: a.unlessHeld(service.RetryPending)})
	} else if slices.Contains(a.cfg.Roles, RolePayments) {
		a.log.Warn("this process charges nobody, as SLUICE_PAYMENT_PROVIDER names no provider")
	}
	Register(a, Handler[*order.Notice]{
		Name: string(RolePayments), Topic: a.cfg.DecidedTopic, Emits: []string{a.cfg.PaymentsTopic},
		Start: service.Start, From: service.From, Decode: readNotice,
		HandleBatch: service.HandleBatch, MaxBatch: payment.MaxBatch,
		Middleware: []message.HandlerMiddleware{a.awaitRepair}, Chores: chores,
	})
}

// unlessHeld keeps a chore from acting on a restored database until it is repaired.
func (a *App) unlessHeld(do func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if a.held.Load() {
			return nil
		}
		return do(ctx)
	}
}

// untilHeld stops a long-running chore once the database is found to be restored.
func (a *App) untilHeld(do func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		go func() {
			for ctx.Err() == nil && !a.held.Load() {
				time.Sleep(100 * time.Millisecond)
			}
			cancel()
		}()
		return do(ctx)
	}
}

// awaitRepair keeps a restored database from charging until it has its payments back.
func (a *App) awaitRepair(next message.HandlerFunc) message.HandlerFunc {
	return func(msg *message.Message) ([]*message.Message, error) {
		if a.held.Load() {
			return nil, state.ErrHeld
		}
		return next(msg)
	}
}

func (a *App) registerNotifications() {
	service := notify.New(notify.Config{
		Store: a.webhooks, Timeout: a.cfg.Webhook.Timeout, Retries: a.cfg.Webhook.Retries, Log: a.log, Metrics: a.metrics,
	})
	// Until there is an endpoint, verdicts are not even read.
	Register(a, Handler[*order.Notice]{
		Name: string(RoleNotify), Topic: a.cfg.DecidedTopic, From: service.From, Decode: readNotice, HandleBatch: service.HandleBatch,
		Chores: []Chore{
			{Name: "send webhooks", Pause: time.Second, Do: a.unlessHeld(a.untilHeld(service.Send))},
			{Name: "prune old webhooks", Pause: 6 * time.Hour, Retry: 5 * time.Second, Do: service.Prune},
		},
	})
	Register(a, Handler[*order.Notice]{
		Name: "notify-payments", Role: RoleNotify, Topic: a.cfg.PaymentsTopic, Decode: readNotice, HandleBatch: service.HandleBatch,
	})
}
