package server

import (
	"context"

	"sluice/handlers/ingest"
	"sluice/handlers/order"
	"sluice/handlers/scoring"
	"sluice/middleware/consumer"
)

func (a *App) registerScoring() {
	scorer := &scoring.Scorer{}
	Register(a, Handler[order.Hashed]{
		Name:  string(RoleScore),
		Topic: a.cfg.OrdersTopic,
		Group: a.cfg.Group,
		Start: func(context.Context) error {
			*scorer = scoring.Scorer{Epochs: a.epochs, Orders: a.orders, Publisher: a.publisher, Topic: a.cfg.DecidedTopic, Metrics: a.epochs.Metrics}
			return nil
		},
		Decode: func(r Record) (order.Hashed, error) { return ingest.Decode(a.validator(), r) },
		Key:    scoring.Key,
		Handle: scorer.Handle,
		Undo:   scorer.Undo,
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
