// Package feedback keeps what is learnt about orders after their verdict: the
// processor's answers, analysts' decisions, and which orders were frauds.
package feedback

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/middleware"
	"sluice/middleware/batch"
)

// Store keeps feedback in PostgreSQL.
type Store struct {
	db    *sqlx.DB
	topic string // where reviews are announced
	reads *batch.Batcher[string, Given]
}

// New returns the store of a migrated database.
func New(db *sqlx.DB, decidedTopic string) *Store {
	s := &Store{db: db, topic: decidedTopic}
	s.reads = batch.New(batch.Options{Max: 2048, Timeout: 30 * time.Second, Split: middleware.NotOutage}, s.readAll)
	return s
}

// Given is all that has been said of one order, in the order in which it was said.
type Given struct {
	Labels   []order.Label
	Outcomes []order.Outcome
}

// Label returns the label that became known last, or nil.
func (g Given) Label() (last *order.Label) {
	for i, label := range g.Labels {
		if last == nil || !label.KnownAt.Before(last.KnownAt) {
			last = &g.Labels[i]
		}
	}
	return last
}

// Outcome returns the latest outcome, or nil.
func (g Given) Outcome() *order.Outcome {
	if len(g.Outcomes) == 0 {
		return nil
	}
	return &g.Outcomes[len(g.Outcomes)-1]
}

// Of returns what has been said of an order.
func (s *Store) Of(ctx context.Context, id string) (Given, error) { return s.reads.Do(ctx, id) }

// OfAll is Of for each id.
func (s *Store) OfAll(ctx context.Context, ids []string) ([]Given, error) {
	return s.reads.DoAll(ctx, ids)
}

// A label finds its order by id, or by the reference in one of the order's outcomes.
const readSQL = `
	WITH answers AS (SELECT * FROM outcomes WHERE order_id = ANY($1))
	SELECT id, order_id, at, result, coalesce(reference, ''), coalesce(code, ''), false FROM answers
	UNION ALL SELECT id, order_id, known_at, '', '', '', fraud FROM labels WHERE order_id = ANY($1)
	UNION ALL SELECT l.id, a.order_id, known_at, '', '', '', fraud
		FROM (SELECT DISTINCT order_id, reference FROM answers) a JOIN labels l USING (reference)
	ORDER BY 1`

func (s *Store) readAll(ctx context.Context, calls []batch.Call[string, Given]) error {
	// Planned each time: a plan cached while the tables were empty would scan them.
	rows, err := s.db.QueryContext(ctx, readSQL, middleware.Replan, batch.Inputs(calls))
	if err != nil {
		return middleware.FromPostgres(err)
	}
	defer rows.Close()
	all := map[string]Given{}
	for rows.Next() {
		var rank int64
		var id string
		var o order.Outcome
		var fraud bool
		if err := rows.Scan(&rank, &id, &o.At, &o.Result, &o.Reference, &o.Code, &fraud); err != nil {
			return err
		}
		given := all[id]
		if o.At = o.At.UTC(); o.Result == "" {
			given.Labels = append(given.Labels, order.Label{Fraud: fraud, KnownAt: o.At})
		} else {
			given.Outcomes = append(given.Outcomes, o)
		}
		all[id] = given
	}
	for i := range calls {
		calls[i].Out = all[calls[i].In]
	}
	return middleware.FromPostgres(rows.Err())
}

// TakeUpdates removes, as part of tx, up to limit notices of change, and
// returns the ids of the orders that they are about.
func TakeUpdates(ctx context.Context, tx *sqlx.Tx, limit int) (ids []string, taken int, err error) {
	var found []*string
	err = tx.SelectContext(ctx, &found, `
		WITH taken AS (
			DELETE FROM window_updates WHERE id IN (SELECT id FROM window_updates ORDER BY id LIMIT $1 FOR UPDATE)
			RETURNING order_id, reference
		)
		SELECT coalesce(t.order_id, o.order_id) FROM taken t LEFT JOIN outcomes o ON o.reference = t.reference`,
		middleware.Replan, limit)
	for _, id := range found {
		if id != nil {
			ids = append(ids, *id)
		}
	}
	return ids, len(found), middleware.FromPostgres(err)
}
