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
	"sluice/handlers/scoring"
	"sluice/handlers/sink"
	"sluice/handlers/wallet"
)

// followers are the stores of the services that follow a verdict. Making them connects to nothing.
type followers struct {
	wallets  *wallet.Store
	payments *payment.Store
	paid     *sink.Payments
	webhooks *notify.Store
	trail    *audit.Trail
	ledger   *ledger.Store
	losses   *loss.Store
}

func (a *App) newFollowers() followers {
	return followers{
		wallets: wallet.New(a.db), payments: &payment.Store{DB: a.db, Topic: a.cfg.PaymentsTopic}, paid: sink.NewPayments(a.db),
		webhooks: &notify.Store{DB: a.db}, trail: audit.NewTrail(a.db), ledger: ledger.New(a.db),
		losses: &loss.Store{DB: a.db, Kafka: a.admin},
	}
}

// registerBuiltIn is a Setup like any other.
func (a *App) registerBuiltIn() {
	a.registerScoring()
	a.registerPayments()
	a.registerNotifications()
	Register(a, Handler[*order.Notice]{Name: "order-payments", Role: RoleAPI, Topic: a.cfg.PaymentsTopic, Decode: readNotice, Handle: a.paid.Handle})
	Register(a, Handler[audit.Event]{Name: string(RoleAudit), Topic: a.cfg.AuditTopic, Handle: a.trail.Handle})
	if a.runsLedger() {
		a.registerLedger()
	}
}

func readNotice(r Record) (*order.Notice, error) { return order.ReadNotice(r.Payload) }

func (a *App) registerPayments() {
	p := a.cfg.Payment
	service := payment.New(payment.Config{
		Store: a.payments, Provider: p.Provider, MaxWait: p.MaxWait, Log: a.log, Metrics: a.metrics,
		Remote: &payment.Remote{URL: p.URL, Token: p.Token, Timeout: p.Timeout, KeyLife: p.KeyLife, Log: a.log},
	})
	chores := []Chore{{Name: "count open payments", Pause: 30 * time.Second, Retry: 5 * time.Second, Do: service.CountOpen}}
	if service.Charges() {
		chores = append(chores, Chore{Name: "retry pending payments", Pause: 500 * time.Millisecond, Do: a.unlessHeld(service.AskAgain)})
	} else if slices.Contains(a.cfg.Roles, RolePayments) {
		a.log.Warn("this process charges nobody, as SLUICE_PAYMENT_PROVIDER names no provider")
	}
	Register(a, Handler[*order.Notice]{
		Name: string(RolePayments), Topic: a.cfg.DecidedTopic, Emits: []string{a.cfg.PaymentsTopic},
		Start: service.Start, From: service.From, Decode: readNotice, Handle: service.Handle,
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

// untilHeld ends a chore that loops by itself, once the database turns out to be restored.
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
			return nil, scoring.ErrHeld
		}
		return next(msg)
	}
}

func (a *App) registerNotifications() {
	service := notify.New(notify.Config{Store: a.webhooks, Timeout: a.cfg.Webhook.Timeout, Retries: a.cfg.Webhook.Retries, Log: a.log, Metrics: a.metrics})
	// Until there is an endpoint, verdicts are not even read.
	Register(a, Handler[*order.Notice]{
		Name: string(RoleNotify), Topic: a.cfg.DecidedTopic, From: service.From, Decode: readNotice, Handle: service.Handle,
		Chores: []Chore{
			{Name: "send webhooks", Pause: time.Second, Do: a.unlessHeld(a.untilHeld(service.Send))},
			{Name: "prune old webhooks", Pause: 6 * time.Hour, Retry: 5 * time.Second, Do: service.Prune},
		},
	})
	Register(a, Handler[*order.Notice]{Name: "notify-payments", Role: RoleNotify, Topic: a.cfg.PaymentsTopic, Decode: readNotice, Handle: service.Handle})
}
