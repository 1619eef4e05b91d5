package payment

import (
	"cmp"
	"context"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/audit"
	"sluice/handlers/order"
	"sluice/middleware"
)

// Resolution is what a person decides about a held charge.
type Resolution struct {
	Decision  string `json:"decision" enum:"charge,completed,refused" doc:"charge has the present provider charge it now. The others record an outcome, and move no money."`
	Reference string `json:"reference,omitempty" maxLength:"256" doc:"The provider's id for a charge that it did make."`
	Note      string `json:"note,omitempty" maxLength:"4000" doc:"Why, for the audit trail."`
}

// byHand is the code of an outcome that a person has recorded.
const byHand = "resolved_by_hand"

// Resolve ends the hold on a charge.
func (s *Store) Resolve(ctx context.Context, orderID string, r Resolution) (c *Charge, err error) {
	err = middleware.InTx(ctx, s.DB, func(tx *sqlx.Tx) error {
		if c, err = one(ctx, tx, orderID, "FOR UPDATE"); err != nil {
			return err
		}
		if c.Status != order.PaymentHeld {
			return middleware.Conflict("this payment is " + string(c.Status) + ", and only a held one can be resolved")
		}
		if c.set(order.PaymentStatus(r.Decision), r.Reference, byHand); !c.Settled() {
			c.set(order.PaymentPending, "", "")
			c.AskAt, c.AskUntil = &c.At, nil
		}
		r.Note = middleware.Storable(r.Note, len(r.Note))
		return cmp.Or(s.update(ctx, tx, c),
			audit.Record(ctx, tx, audit.Change{Action: "payment.resolve", Subjects: []string{"order:" + orderID}, Detail: r}))
	})
	return c, err
}
