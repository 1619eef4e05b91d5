package notify

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/middleware/postgres"
)

// Undelivered counts the deliveries that Erase would drop.
func (s *Store) Undelivered(ctx context.Context, orderIDs []string) (n int, err error) {
	err = s.DB.GetContext(ctx, &n, `SELECT count(*) FROM notify.deliveries WHERE order_id = ANY($1) AND state <> 'delivered'`,
		postgres.Replan, orderIDs)
	return n, postgres.Classify(err)
}

// Erase clears the bodies of the orders' events, and drops their undelivered webhooks.
// An event that may still arrive is stored empty, so that it is then taken for a duplicate.
func Erase(ctx context.Context, tx *sqlx.Tx, orders []*order.Scored) error {
	var orderIDs, eventIDs, mayArrive []string
	for _, o := range orders {
		events := order.EventIDs(o.ID)
		orderIDs = append(orderIDs, o.ID)
		eventIDs = append(eventIDs, events...)
		if !o.History && (time.Since(o.ScoredAt) < retention || o.Review != nil && time.Since(o.Review.At) < retention) {
			mayArrive = append(mayArrive, events...)
		}
	}
	// Separate statements, so that each sees the commits that the one before it waited for.
	for _, step := range []struct {
		sql string
		ids []string
	}{
		{`INSERT INTO notify.events (id, at) SELECT id, now() FROM unnest($1::text[]) AS id
			ORDER BY id COLLATE "C" ON CONFLICT DO NOTHING`, mayArrive},
		{`UPDATE notify.events SET body = NULL WHERE id = ANY($1) AND body IS NOT NULL`, eventIDs},
		{`DELETE FROM notify.deliveries WHERE order_id = ANY($1) AND state <> 'delivered'`, orderIDs},
	} {
		if _, err := tx.ExecContext(ctx, step.sql, postgres.Replan, step.ids); err != nil {
			return postgres.Classify(err)
		}
	}
	return nil
}

// Delete removes the orders' events and deliveries. Kafka must hold none of the events, or they would be sent again.
func Delete(ctx context.Context, tx *sqlx.Tx, orderIDs []string) error {
	var events []string
	for _, id := range orderIDs {
		events = append(events, order.EventIDs(id)...)
	}
	_, err := tx.ExecContext(ctx, `
		WITH dropped AS (DELETE FROM notify.deliveries WHERE order_id = ANY($1))
		DELETE FROM notify.events WHERE id = ANY($2)`, postgres.Replan, orderIDs, events)
	return postgres.Classify(err)
}
