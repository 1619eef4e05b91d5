package deadletter

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jmoiron/sqlx"

	"sluice/middleware/postgres"
)

// Closed is a letter that was discarded or erased, without its content. Its origin identifies it, as a
// letter that a repair stores again gets a new id.
type Closed struct {
	Handler   string    `json:"handler"`
	Topic     string    `json:"topic"`
	Partition int32     `json:"partition"`
	Offset    int64     `json:"offset"`
	WrittenAt time.Time `json:"written_at" db:"written_at"`
	OrderID   string    `json:"order_id,omitzero" db:"order_id"`
	State     State     `json:"state"`
	Replays   int       `json:"replays"`
	Attempts  int       `json:"attempts"`
	FailedAt  time.Time `json:"failed_at" db:"failed_at"`
}

const closedSQL = `
	SELECT handler, topic, partition, "offset", written_at, coalesce(order_id, '') AS order_id, replays, attempts, failed_at,
		CASE state WHEN 'open' THEN 'discarded' ELSE state END AS state
	FROM dead_letters WHERE id = ANY($1)`

// AsClosed describes letters for the audit event of their discard or erasure.
func AsClosed(ctx context.Context, tx *sqlx.Tx, ids []int64) (letters []Closed, err error) {
	err = tx.SelectContext(ctx, &letters, closedSQL, postgres.Replan, ids)
	return letters, postgres.Classify(err)
}

// AsClosedAt is AsClosed for an event that names only ids. It leaves out letters that
// failed after the event, which may have got their ids since the restore.
func AsClosedAt(ctx context.Context, tx *sqlx.Tx, ids []int64, at time.Time) (letters []Closed, err error) {
	err = tx.SelectContext(ctx, &letters, closedSQL+` AND failed_at <= $2`, postgres.Replan, ids, at)
	return letters, postgres.Classify(err)
}

// AllErased reports whether each of the letters is stored, and erased.
func (s *Store) AllErased(ctx context.Context, letters []Closed) (all bool, err error) {
	encoded, err := json.Marshal(letters)
	if err != nil {
		return false, err
	}
	err = s.DB.GetContext(ctx, &all, `
		SELECT count(*) FILTER (WHERE l.erased) = count(*) FROM json_populate_recordset(NULL::dead_letters, $1)
		LEFT JOIN dead_letters l USING (handler, topic, partition, "offset", written_at)`, postgres.Replan, string(encoded))
	return all, postgres.Classify(err)
}

// RestoreErasure erases letters again. One that is not stored gets an empty row, which keeps its content in Kafka from being stored.
func RestoreErasure(ctx context.Context, tx *sqlx.Tx, letters []Closed) error {
	encoded, err := json.Marshal(letters)
	if err != nil {
		return err
	}
	var ids []int64
	err = tx.SelectContext(ctx, &ids, `
		INSERT INTO dead_letters AS l (handler, topic, partition, "offset", written_at, order_id, state, replays, attempts, failed_at,
			key, headers, payload, error, cause)
		SELECT handler, topic, partition, "offset", written_at, order_id, state, replays, attempts, failed_at, '', '[]', '', '', ''
		FROM json_populate_recordset(NULL::dead_letters, $1)
		ON CONFLICT (handler, topic, partition, "offset", written_at)
		DO UPDATE SET state = excluded.state, replays = greatest(l.replays, excluded.replays)
		RETURNING id`, encoded)
	if err != nil {
		return postgres.Classify(err)
	}
	return Erase(ctx, tx, ids)
}

// RestoreDiscard discards letters again, unless they have been replayed since.
func RestoreDiscard(ctx context.Context, tx *sqlx.Tx, letters []Closed, at time.Time) error {
	encoded, err := json.Marshal(letters)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `
		WITH discarded AS (
			UPDATE dead_letters l SET state = 'discarded' FROM json_populate_recordset(NULL::dead_letters, $1) c
			WHERE (l.handler, l.topic, l.partition, l."offset", l.written_at) = (c.handler, c.topic, c.partition, c."offset", c.written_at)
				AND l.replays = c.replays AND l.state = 'open'
			RETURNING l.id, l.replays, l.state, $2::timestamptz
		)
		INSERT INTO dead_letter_events (letter_id, replay, kind, at) SELECT * FROM discarded ON CONFLICT DO NOTHING`, encoded, at)
	return postgres.Classify(err)
}
