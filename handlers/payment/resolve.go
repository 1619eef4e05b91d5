package payment

import (
	"context"
	"slices"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/audit"
	"sluice/handlers/feedback"
	"sluice/handlers/order"
	"sluice/middleware/fault"
	"sluice/middleware/postgres"
)

// Resolution is what a person decides about a held charge.
type Resolution struct {
	Decision  string `json:"decision" enum:"charge,completed,refused" doc:"charge uses the present provider. The others move no money."`
	Reference string `json:"reference,omitempty" maxLength:"256" doc:"The provider's id for a charge that it did make."`
	Note      string `json:"note,omitempty" maxLength:"4000" doc:"Why, for the audit trail."`
}

// resolvedByHand is the code of an outcome that a person has recorded.
const resolvedByHand = "resolved_by_hand"

// pageSize is how many charges one transaction changes. An audit event names them all.
const pageSize = 200

// objections says why the decision cannot be taken about some of the charges, by order id.
func (r Resolution) objections(ctx context.Context, tx *sqlx.Tx, held ...*Charge) (map[string]string, error) {
	if r.Decision != "charge" {
		return nil, nil
	}
	return feedback.Objections(ctx, tx, orderIDs(held))
}

// Resolve ends the hold on a charge.
func (s *Store) Resolve(ctx context.Context, orderID string, r Resolution) (c *Charge, err error) {
	err = postgres.InTx(ctx, s.DB, func(tx *sqlx.Tx) error {
		c, err = findOne(ctx, tx, orderID, "FOR UPDATE")
		if err != nil {
			return err
		}
		if c.Status != order.PaymentHeld {
			return fault.Conflict("this payment is " + string(c.Status) + ", and only a held one can be resolved")
		}
		objections, err := r.objections(ctx, tx, c)
		if err != nil {
			return err
		}
		if why := objections[orderID]; why != "" {
			return fault.Conflict("this order cannot be charged, because " + why + "; resolve it as refused")
		}
		return s.resolve(ctx, tx, r, c)
	})
	return c, err
}

// BulkResolution is one decision about the held charges that have one of the order ids, or one of the codes.
type BulkResolution struct {
	Resolution
	OrderIDs []string `json:"order_ids,omitempty" maxItems:"10000"`
	Codes    []string `json:"codes,omitempty" enum:"waited_too_long,provider_changed,verdict_lost,outcome_unknown"`
	DryRun   bool     `json:"dry_run,omitempty" doc:"Only count them."`
}

// Resolved is the result of a BulkResolution.
type Resolved struct {
	Resolved int       `json:"resolved"`
	Skipped  []Skipped `json:"skipped,omitempty" doc:"The orders that were left as they are."`
}

// Skipped is an order that a BulkResolution does not apply to.
type Skipped struct {
	OrderID string `json:"order_id"`
	Reason  string `json:"reason"`
}

// ResolveAll ends the hold on many charges, a page at a time. If it is cut short, a repeat does the rest.
func (s *Store) ResolveAll(ctx context.Context, r BulkResolution) (result Resolved, err error) {
	ids := slices.DeleteFunc(slices.Clone(r.OrderIDs), func(id string) bool { return order.CheckID(id) != nil })
	held := map[string]bool{}
	for after, more := "", true; more; {
		err := postgres.InTx(ctx, s.DB, func(tx *sqlx.Tx) error {
			page, err := find(ctx, tx, `status = 'held' AND (order_id = ANY($1) OR code = ANY($2)) AND order_id > $3
				ORDER BY order_id LIMIT $4 FOR UPDATE`, ids, r.Codes, after, pageSize)
			more = len(page) > 0
			if err != nil || !more {
				return err
			}
			objections, err := r.objections(ctx, tx, page...)
			if err != nil {
				return err
			}
			var chosen []*Charge
			for _, c := range page {
				after, held[c.OrderID] = c.OrderID, true
				if why := objections[c.OrderID]; why != "" {
					result.Skipped = append(result.Skipped, Skipped{c.OrderID, why})
				} else {
					chosen = append(chosen, c)
				}
			}
			result.Resolved += len(chosen)
			if r.DryRun || len(chosen) == 0 {
				return nil
			}
			return s.resolve(ctx, tx, r.Resolution, chosen...)
		})
		if err != nil {
			return Resolved{}, err
		}
	}
	for _, id := range r.OrderIDs {
		if !held[id] {
			result.Skipped = append(result.Skipped, Skipped{id, "it has no held payment"})
		}
	}
	return result, nil
}

// resolve applies a decision to held charges that tx has locked.
func (s *Store) resolve(ctx context.Context, tx *sqlx.Tx, r Resolution, held ...*Charge) error {
	// A restored database may list as held what has been settled since.
	if err := audit.CheckRepaired(ctx, tx); err != nil {
		return err
	}
	r.Reference = postgres.CleanText(r.Reference, len(r.Reference))
	r.Note = postgres.CleanText(r.Note, len(r.Note))
	subjects := make([]string, len(held))
	for i, c := range held {
		subjects[i] = "order:" + c.OrderID
		c.set(order.PaymentStatus(r.Decision), r.Reference, resolvedByHand)
		if !c.Settled() { // the decision is "charge", which the retry queue does
			c.set(order.PaymentPending, "", "")
			c.DueAt, c.KeyExpiresAt = &c.At, nil
		}
	}
	if err := s.updateAndAnnounce(ctx, tx, held...); err != nil {
		return err
	}
	return audit.Record(ctx, tx, audit.Change{Action: "payment.resolve", Subjects: subjects, Detail: r})
}
