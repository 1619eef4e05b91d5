package payment

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/middleware/postgres"
)

// neverCharged is the code of an order that was erased with its charge not begun.
const neverCharged = "erased"

// erased reports whether the order's customer was erased. Its outcome is then not
// announced again, which would put the order back in Kafka.
func (c *Charge) erased() bool { return c.Customer == "" }

// Dues returns the charge that each order has or is yet to get, by order id.
// One that it is yet to get has no status, and has the time of the order's confirmation.
func (s *Store) Dues(ctx context.Context, orders []*order.Scored) (map[string]*Charge, error) {
	history, err := providerHistory(ctx, s.DB)
	if err != nil {
		return nil, err
	}
	ids := make([]string, len(orders))
	for i, o := range orders {
		ids[i] = o.ID
	}
	dues, err := s.Find(ctx, ids)
	for _, o := range orders {
		confirmed := o.ScoredAt
		if o.Review != nil {
			confirmed = o.Review.At
		}
		provider := providerAt(history, confirmed)
		if dues[o.ID] == nil && o.Status == order.Confirmed && !o.History && provider != None {
			expected := order.Payment{Provider: provider, Amount: o.Amount(), Currency: o.Currency, At: confirmed}
			dues[o.ID] = &Charge{OrderID: o.ID, Payment: expected}
		}
	}
	return dues, err
}

// Awaited reports whether a charge from Dues may yet be made, given that no
// verdict from before the horizon will be delivered.
func (c *Charge) Awaited(horizon time.Time) bool {
	return !c.Settled() && (c.Status != "" || !c.At.Before(horizon))
}

// Announced reports whether a charge has an outcome that the payments topic has or will get.
func (c *Charge) Announced() bool { return c.Settled() && !c.erased() }

// Erase clears the customer of charges from Dues that are not Awaited. One that was
// never begun is stored as refused, so that no late copy of its verdict can begin it.
func Erase(ctx context.Context, tx *sqlx.Tx, dues []*Charge) error {
	for _, c := range dues {
		c.Customer = ""
		if !c.Settled() {
			c.set(order.PaymentRefused, "", neverCharged)
		}
	}
	_, err := tx.ExecContext(ctx, insertSQL+`
		ON CONFLICT (order_id) DO UPDATE SET customer = '' WHERE c.status IN ('completed', 'refused')`, columns(dues)...)
	return postgres.Classify(err)
}
