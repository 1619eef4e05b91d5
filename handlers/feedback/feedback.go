// Package feedback keeps what is learnt about orders after their verdict: the
// processor's answers, analysts' decisions, and which orders were frauds.
package feedback

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/middleware/fault"
	"sluice/middleware/groupcommit"
	"sluice/middleware/postgres"
)

// Store keeps feedback in PostgreSQL.
type Store struct {
	db    *sqlx.DB
	topic string // where reviews are announced
	reads *groupcommit.Batcher[string, Given]
}

// New returns the store of a migrated database.
func New(db *sqlx.DB, decidedTopic string) *Store {
	s := &Store{db: db, topic: decidedTopic}
	s.reads = groupcommit.New(groupcommit.Options{Max: 2048, Timeout: 30 * time.Second, Split: fault.NotOutage}, s.readAll)
	return s
}

// Given is all the feedback on one order, in the order in which it arrived.
type Given struct {
	// Labels may be shared with other orders, so they must not be changed.
	Labels []order.Label
	// Outcomes leaves out an authorization that arrived after a refund.
	Outcomes []order.Outcome
}

// Label returns the label that became known last, or nil. One dated in the future does not override one that is known by now.
func (g Given) Label() *order.Label {
	var last, lastByNow *order.Label
	now := time.Now().Add(order.MaxAhead) // the database's clock dates most labels
	for i := range g.Labels {
		label := &g.Labels[i]
		if last == nil || !label.KnownAt.Before(last.KnownAt) {
			last = label
		}
		if label.KnownAt.Before(now) && (lastByNow == nil || !label.KnownAt.Before(lastByNow.KnownAt)) {
			lastByNow = label
		}
	}
	return cmp.Or(lastByNow, last)
}

// Outcome returns the latest outcome, or nil.
func (g Given) Outcome() *order.Outcome {
	if len(g.Outcomes) == 0 {
		return nil
	}
	return &g.Outcomes[len(g.Outcomes)-1]
}

// Of returns an order's feedback.
func (s *Store) Of(ctx context.Context, id string) (Given, error) { return s.reads.Do(ctx, id) }

// OfAll is Of for each id.
func (s *Store) OfAll(ctx context.Context, ids []string) ([]Given, error) {
	return s.reads.DoAll(ctx, ids)
}

// TakeUpdates removes, as part of tx, up to limit pending window updates, and returns the
// ids of the orders that they are about, each once. A reference that no outcome has
// yet is about none: the outcome will add an update of its own.
func TakeUpdates(ctx context.Context, tx *sqlx.Tx, limit int) (ids []string, taken int, err error) {
	err = tx.QueryRowContext(ctx, `
		WITH taken AS (
			DELETE FROM window_updates WHERE id IN (SELECT id FROM window_updates ORDER BY id LIMIT $1 FOR UPDATE)
			RETURNING order_id, reference
		)
		SELECT count(*), ARRAY(
			SELECT order_id FROM taken WHERE order_id IS NOT NULL
			UNION SELECT order_id FROM outcomes WHERE reference = ANY(ARRAY(SELECT reference FROM taken))
			ORDER BY 1
		) FROM taken`, postgres.Replan, limit).Scan(&taken, pgtype.NewMap().SQLScanner(&ids))
	return ids, taken, postgres.Classify(err)
}
