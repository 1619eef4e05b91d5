package middleware

import (
	"context"

	"sluice/middleware/consumer"
	"sluice/middleware/postgres"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/jmoiron/sqlx"
	"golang.org/x/sync/semaphore"
)

// Transactions runs the handlers that set HandleTx, each call in a transaction of its own.
type Transactions struct {
	DB *sqlx.DB
	// Outbox queues messages as part of a transaction.
	Outbox func(tx *sqlx.Tx, topic string, msgs ...*message.Message) error
	// Slots keeps thousands of messages from taking every connection, and so from holding up scoring.
	Slots *semaphore.Weighted
}

// once runs work unless the key has been handled. Of two at the same time, the
// second waits at the mark for the first to end.
func (t Transactions) once(
	ctx context.Context, handler string, key consumer.Key, emits []string, work func(context.Context, *sqlx.Tx) error,
) error {
	if err := t.Slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer t.Slots.Release(1)
	return postgres.InTx(ctx, t.DB, func(tx *sqlx.Tx) error {
		marked, err := tx.ExecContext(ctx, `INSERT INTO handled (handler, key) VALUES ($1, $2) ON CONFLICT DO NOTHING`, handler, key[:])
		if err != nil {
			return postgres.Classify(err)
		}
		if n, _ := marked.RowsAffected(); n == 0 { // pgx always knows
			return nil
		}
		queue := func(topic string, msgs ...*message.Message) error { return t.Outbox(tx, topic, msgs...) }
		if err := work(consumer.WithEmitter(ctx, emits, queue), tx); err != nil {
			return err
		}
		// After an error that work ignored, the commit would fail as if PostgreSQL were down, for ever.
		_, err = tx.ExecContext(ctx, `SELECT`)
		return err
	})
}
