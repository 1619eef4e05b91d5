package server

import (
	"context"
	"time"

	"sluice/app/api"
	"sluice/app/internal/privacy"
	"sluice/app/verify"
	"sluice/handlers/audit"
)

// Expiry says how long orders are kept.
type Expiry struct {
	ExpireAfter time.Duration `help:"At the start and then each day, delete the orders older than this, such as 2160h for 90 days. By default they are kept." placeholder:"DURATION"`
}

func (a *App) eraser() *privacy.Eraser { return a.newEraser(a.verifier) }

func (a *App) newEraser(v *verify.Verifier) *privacy.Eraser {
	return &privacy.Eraser{
		DB: a.db, Orders: a.orders, Windows: a.updater, Letters: a.letters, Payments: a.payments, Paid: a.paid, Webhooks: a.webhooks,
		Kafka: a.admin, Incoming: v.Incoming, Replays: v.Replays, DeadLetters: v.DeadLetters, DecidedTopic: a.cfg.DecidedTopic,
	}
}

func (a *App) privacy() api.Privacy { return api.Privacy{Eraser: a.eraser()} }

func (a *App) expiryChores() []Chore {
	if !a.cfg.has(RoleAPI) {
		return nil
	}
	forget := func(ctx context.Context) error { return a.trail.ForgetOldKeys(ctx, time.Now()) }
	chores := []Chore{{Name: "forget old keys of the audit topic", Pause: time.Hour, Retry: 5 * time.Second, Do: forget}}
	if a.cfg.ExpireAfter != 0 {
		chores = append(chores, Chore{Name: "expire old orders", Pause: 24 * time.Hour, Retry: time.Minute, Do: a.expire})
	}
	return chores
}

func (a *App) expire(ctx context.Context) error {
	done, err := a.eraser().Expire(audit.WithActor(ctx, "expiry"), time.Now().Add(-a.cfg.ExpireAfter), false)
	if err == nil {
		a.log.Info("expired old orders", "before", done.Before, "orders", done.Orders, "dead_letters", done.DeadLetters,
			"left_in_review", done.Left.InReview, "left_unpaid", done.Left.Unpaid, "left_in_kafka", done.Left.InKafka)
	}
	return err
}
