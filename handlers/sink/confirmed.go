package sink

import (
	"context"
	"time"

	"sluice/middleware/postgres"
)

// scanSize is how many orders one statement of EachConfirmed looks at, so that none runs long.
const scanSize = 10_000

// EachConfirmed streams the live, confirmed orders that are not erased, a page at a time:
// when the verdict or the review confirmed each, by its id.
func (s *Store) EachConfirmed(ctx context.Context, visit func(confirmedAt map[string]time.Time) error) error {
	for after := ""; ; {
		var page []struct {
			ID        string
			Confirmed *time.Time
		}
		err := s.db.SelectContext(ctx, &page, `
			SELECT id, CASE WHEN status = 'confirmed' AND NOT history AND customer <> ''
				THEN coalesce((review->>'at')::timestamptz, scored_at) END AS confirmed
			FROM orders WHERE id > $1 ORDER BY id LIMIT $2`, postgres.Replan, after, scanSize)
		if err != nil || len(page) == 0 {
			return postgres.Classify(err)
		}
		confirmedAt := map[string]time.Time{}
		for _, o := range page {
			if o.Confirmed != nil {
				confirmedAt[o.ID] = *o.Confirmed
			}
		}
		if err := visit(confirmedAt); err != nil {
			return err
		}
		after = page[len(page)-1].ID
	}
}
