package payment

import (
	"cmp"
	"context"
	"slices"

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

// pageSize is how many charges one transaction changes. An audit event names them all.
const pageSize = 200

// Resolve ends the hold on a charge.
func (s *Store) Resolve(ctx context.Context, orderID string, r Resolution) (c *Charge, err error) {
	err = middleware.InTx(ctx, s.DB, func(tx *sqlx.Tx) error {
		if c, err = one(ctx, tx, orderID, "FOR UPDATE"); err != nil {
			return err
		}
		if c.Status != order.PaymentHeld {
			return middleware.Conflict("this payment is " + string(c.Status) + ", and only a held one can be resolved")
		}
		return s.resolve(ctx, tx, r, c)
	})
	return c, err
}

// BulkResolution is one decision about the held charges that have one of the order ids, or one of the codes.
type BulkResolution struct {
	Resolution
	OrderIDs []string `json:"order_ids,omitempty" maxItems:"10000"`
	Codes    []string `json:"codes,omitempty" enum:"waited_too_long,provider_changed,verdict_lost,outcome_unknown" doc:"In place of order_ids."`
	DryRun   bool     `json:"dry_run,omitempty" doc:"Only count them."`
}

// Resolved answers a BulkResolution.
type Resolved struct {
	Resolved int      `json:"resolved"`
	NotHeld  []string `json:"not_held,omitempty" doc:"Those of order_ids that have no held payment, and were left as they are."`
}

// ResolveAll ends the hold on many charges, a page at a time. If it is cut short, a repeat does the rest.
func (s *Store) ResolveAll(ctx context.Context, r BulkResolution) (result Resolved, err error) {
	ids := slices.DeleteFunc(slices.Clone(r.OrderIDs), func(id string) bool { return order.CheckID(id) != nil })
	held := map[string]bool{}
	for after, more := "", true; more; {
		err := middleware.InTx(ctx, s.DB, func(tx *sqlx.Tx) error {
			page, err := find(ctx, tx, `status = 'held' AND (order_id = ANY($1) OR code = ANY($2)) AND order_id > $3
				ORDER BY order_id LIMIT $4 FOR UPDATE`, ids, r.Codes, after, pageSize)
			more = len(page) > 0
			if err != nil || !more {
				return err
			}
			for _, c := range page {
				after, held[c.OrderID] = c.OrderID, true
			}
			if r.DryRun {
				return nil
			}
			return s.resolve(ctx, tx, r.Resolution, page...)
		})
		if err != nil {
			return result, err
		}
	}
	return Resolved{len(held), slices.DeleteFunc(slices.Clone(r.OrderIDs), func(id string) bool { return held[id] })}, nil
}

// resolve applies a decision to held charges that tx has locked.
func (s *Store) resolve(ctx context.Context, tx *sqlx.Tx, r Resolution, held ...*Charge) error {
	r.Reference, r.Note = middleware.Storable(r.Reference, len(r.Reference)), middleware.Storable(r.Note, len(r.Note))
	subjects := make([]string, len(held))
	for i, c := range held {
		subjects[i] = "order:" + c.OrderID
		c.set(order.PaymentStatus(r.Decision), r.Reference, byHand)
		if !c.Settled() {
			c.set(order.PaymentPending, "", "")
			c.AskAt, c.AskUntil = &c.At, nil
		}
	}
	return cmp.Or(s.update(ctx, tx, held...), audit.Record(ctx, tx, audit.Change{Action: "payment.resolve", Subjects: subjects, Detail: r}))
}
