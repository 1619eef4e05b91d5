package notify

import (
	"context"
	"time"

	"sluice/middleware/postgres"
)

// OrderDelivery is a delivery with its event's time and its endpoint's URL.
type OrderDelivery struct {
	Delivery
	EventAt time.Time `db:"event_at"`
	URL     string
}

// OfOrder returns an order's deliveries, those to removed endpoints included.
func (s *Store) OfOrder(ctx context.Context, orderID string) (all []OrderDelivery, err error) {
	err = s.DB.SelectContext(ctx, &all, `
		SELECT d.id, event_id, type, order_id, state, next_at, attempts, event_at, url
		FROM notify.deliveries d JOIN notify.endpoints e ON e.id = endpoint_id WHERE order_id = $1 ORDER BY d.id`,
		postgres.Replan, orderID)
	return all, postgres.Classify(err)
}
