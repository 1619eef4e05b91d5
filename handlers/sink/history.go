package sink

import (
	"context"
	"time"

	"sluice/handlers/order"
	"sluice/middleware/postgres"
)

// Span returns the times of the oldest and the newest order, if there is one.
func (s *Store) Span(ctx context.Context) (oldest, newest time.Time, found bool, err error) {
	var first, last *time.Time
	err = s.db.QueryRowContext(ctx, `SELECT min(created_at), max(created_at) FROM orders`).Scan(&first, &last)
	if err != nil || first == nil {
		return oldest, newest, false, postgres.Classify(err)
	}
	return *first, *last, true, nil
}

// EachSince streams the orders stored under an epoch or a later one, like Each.
func (s *Store) EachSince(ctx context.Context, epoch int64, visit func(*Row) error) error {
	return s.query(ctx, visit, `SELECT `+orderColumns+` FROM orders WHERE epoch >= $1`, epoch)
}

// EachInOrder streams the orders created in [from, to), oldest first, like Each.
// Those of one time come in the order in which they were scored.
func (s *Store) EachInOrder(ctx context.Context, from, to time.Time, visit func(*Row) error) error {
	return s.query(ctx, visit, `
		SELECT `+orderColumns+` FROM orders WHERE created_at >= $1 AND created_at < $2 ORDER BY created_at, scored_at, id`, from, to)
}

// manyKeys is the number of keys from which it pays to merge the index's pending list
// before a search, which compares each pending entry with each key.
const manyKeys = 8

// Each streams the orders created in (from, to], without their explanations. If one of the fields
// in by is indexed, it visits only the orders that share that entity with one of like.
func (s *Store) Each(ctx context.Context, from, to time.Time, by []order.Field, like []*order.Order, visit func(*Row) error) error {
	inRange := `SELECT ` + orderColumns + ` FROM orders WHERE created_at BETWEEN $1 AND $2`
	from = from.Add(time.Microsecond)
	field := firstIndexed(by)
	if field == nil {
		return s.query(ctx, visit, inRange, from, to)
	}
	if len(like) >= manyKeys {
		s.merge(ctx)
	}
	return s.eachPeriod(ctx, from, to, func(period, from, to time.Time) (bool, error) {
		keys := make([]int64, len(like))
		for i, o := range like {
			keys[i] = entityKey(field, o, period)
		}
		return true, s.query(ctx, visit, inRange+` AND entities && $3`, from, to, keys)
	})
}
