package sink

import (
	"context"

	"sluice/handlers/order"
	"sluice/middleware/postgres"
)

// Tally is how many orders have a status, by the rows and by the counters.
type Tally struct {
	Status        order.Status
	Rows, Counted int64
}

// Recount counts the rows. One statement reads both sides, so inserts do not disturb it.
func (s *Store) Recount(ctx context.Context) (tallies []Tally, err error) {
	err = s.db.SelectContext(ctx, &tallies, `
		SELECT status, coalesce("rows", 0) AS "rows", coalesce(counted, 0) AS counted
		FROM (SELECT status, count(*) AS "rows" FROM orders GROUP BY status) stored
		RIGHT JOIN (
			SELECT unnest(ARRAY['confirmed', 'review', 'declined']) AS status,
				unnest(ARRAY[sum(confirmed), sum(review), sum(declined)]::bigint[]) AS counted
			FROM order_counts
		) counters USING (status)`)
	return tallies, postgres.Classify(err)
}

// Correct adds to a counter what it was short by, which holds whatever was stored since.
func (s *Store) Correct(ctx context.Context, t Tally) error {
	short := map[order.Status]int64{t.Status: t.Rows - t.Counted}
	_, err := s.db.ExecContext(ctx, `SELECT count_orders($1, $2, $3)`, short[order.Confirmed], short[order.Review], short[order.Declined])
	return postgres.Classify(err)
}
