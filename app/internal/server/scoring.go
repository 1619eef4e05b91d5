package server

import (
	"context"

	"sluice/handlers/ingest"
	"sluice/handlers/order"
	"sluice/handlers/scoring"
	"sluice/middleware/consumer"
)

func (a *App) registerScoring() {
	Register(a, Handler[order.Hashed]{
		Name:        string(RoleScore),
		Topic:       a.cfg.OrdersTopic,
		Group:       a.cfg.Group,
		Decode:      func(r Record) (order.Hashed, error) { return ingest.Decode(a.validator(), r) },
		Key:         scoring.Key,
		HandleBatch: func(ctx context.Context, orders []order.Hashed) error { return a.scorer.Handle(ctx, orders) },
		Undo:        func(ctx context.Context, o order.Hashed) error { return a.scorer.Undo(ctx, o) },
	})
}

func (a *App) cardKey() order.CardKey { return order.CardKey(a.cfg.CardKey) }

func (a *App) validator() order.Validator {
	_, live := a.rulebook.Live()
	return order.Validator{Currency: live.Currency, Cards: a.cardKey()}
}

func (a *App) orderIDOf(l consumer.DeadLetter) string {
	if l.Handler != string(RoleScore) {
		return ""
	}
	return ingest.IDOf(l.Record)
}
