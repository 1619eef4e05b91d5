package sink

import (
	"context"

	"sluice/middleware/postgres"
)

// Waiting counts the review queue, but no further than limit.
func (s *Store) Waiting(ctx context.Context, limit int) (n int64, err error) {
	err = s.db.GetContext(ctx, &n, `
		SELECT count(*) FROM (SELECT FROM orders WHERE status = 'review' AND NOT history ORDER BY created_at DESC LIMIT $1) queue`,
		postgres.Replan, limit)
	return n, postgres.Classify(err)
}
