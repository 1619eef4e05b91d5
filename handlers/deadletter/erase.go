package deadletter

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"

	"sluice/middleware/postgres"
)

// Erasable is a letter that still has its content.
type Erasable struct {
	ID   int64
	Open bool
}

// Content is what a letter holds of its record.
type Content struct {
	Erasable
	Key, Payload []byte
	Edited       []byte `db:"edited_payload"`
	Headers      Headers
}

// EachContent streams the letters that are not erased, by id. An erasure must read them all: a broken payload cannot be indexed.
func (s *Store) EachContent(ctx context.Context, visit func(Content)) error {
	rows, err := s.DB.QueryxContext(ctx, `
		SELECT id, state = 'open' AS open, key, payload, edited_payload, headers FROM dead_letters WHERE NOT erased ORDER BY id`)
	if err != nil {
		return postgres.Classify(err)
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var c Content
		if err := rows.StructScan(&c); err != nil {
			return err
		}
		visit(c)
	}
	return postgres.Classify(rows.Err())
}

// ClosedBefore returns, by id, up to limit letters with an id above after that were replayed or discarded
// before a time. The time of the failure would not do, as an old letter's replay may be in flight.
func (s *Store) ClosedBefore(ctx context.Context, before time.Time, after int64, limit int) (all []Erasable, err error) {
	err = s.DB.SelectContext(ctx, &all, `
		SELECT id FROM dead_letters WHERE NOT erased AND id > $1 AND state <> 'open' AND failed_at < $3
			AND NOT EXISTS (SELECT FROM dead_letter_events e WHERE e.letter_id = dead_letters.id AND e.at >= $3)
		ORDER BY id LIMIT $2`, postgres.Replan, after, limit, before)
	return all, postgres.Classify(err)
}

// Erase empties letters, and discards those that are open. Each keeps its row,
// so that a rewind skips its record, and does not store its copy in Kafka again.
func Erase(ctx context.Context, tx *sqlx.Tx, ids []int64) error {
	_, err := tx.ExecContext(ctx, `
		WITH erased AS (
			UPDATE dead_letters SET erased = true, key = '', headers = '[]', payload = '', edited_payload = NULL,
				error = 'erased', cause = 'erased', state = CASE state WHEN 'open' THEN 'discarded' ELSE state END
			WHERE id = ANY($1) RETURNING id, replays, state
		)
		INSERT INTO dead_letter_events (letter_id, replay, kind) SELECT * FROM erased WHERE state = 'discarded' ON CONFLICT DO NOTHING`,
		postgres.Replan, ids)
	if err == nil {
		// A statement of its own, to see a failure that was saved while the first waited for its row.
		_, err = tx.ExecContext(ctx, `UPDATE dead_letter_events SET error = '' WHERE letter_id = ANY($1) AND error <> ''`,
			postgres.Replan, ids)
	}
	return postgres.Classify(err)
}

// Detach takes the ids of deleted orders off the closed letters, so that a look-up of such an id finds nothing.
func Detach(ctx context.Context, tx *sqlx.Tx, orderIDs []string) error {
	_, err := tx.ExecContext(ctx, `UPDATE dead_letters SET order_id = NULL WHERE order_id = ANY($1) AND state <> 'open'`,
		postgres.Replan, orderIDs)
	return postgres.Classify(err)
}
