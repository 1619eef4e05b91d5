package payment

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/middleware/consumer"
	"sluice/middleware/postgres"
)

// Verdicts gives HoldLost the stored orders and the unread part of their topic.
type Verdicts interface {
	// EachConfirmed streams the time at which each live order was confirmed, by order id.
	EachConfirmed(ctx context.Context, visit func(confirmedAt map[string]time.Time) error) error
	// EachUnread streams the records that the payments group has yet to finish.
	EachUnread(ctx context.Context, visit func([]consumer.Record) error) error
	// Stored returns those of the orders that are stored and not erased.
	Stored(ctx context.Context, ids []string) ([]*order.Scored, error)
}

// Uncharged returns the ids of the live orders that were confirmed under a provider, and have no charge.
func (s *Store) Uncharged(ctx context.Context, verdicts Verdicts) (map[string]bool, error) {
	history, err := providerHistory(ctx, s.DB)
	if err != nil || len(history) == 0 {
		return nil, err
	}
	uncharged := map[string]bool{}
	err = verdicts.EachConfirmed(ctx, func(confirmedAt map[string]time.Time) error {
		maps.DeleteFunc(confirmedAt, func(_ string, at time.Time) bool { return providerAt(history, at) == None })
		var ids []string
		err := s.DB.SelectContext(ctx, &ids, `
			SELECT id FROM unnest($1::text[]) AS id WHERE (SELECT true FROM payments.charges WHERE order_id = id) IS NULL`,
			postgres.Replan, slices.Collect(maps.Keys(confirmedAt)))
		for _, id := range ids {
			uncharged[id] = true
		}
		return postgres.Classify(err)
	})
	return uncharged, err
}

// HoldLost holds a payment for each uncharged order whose verdict is no longer in Kafka. Should
// the verdict come after all, it replaces the hold: see deleteLostHolds.
func (s *Store) HoldLost(ctx context.Context, verdicts Verdicts) error {
	lost, err := s.Uncharged(ctx, verdicts)
	if err != nil || len(lost) == 0 {
		return err
	}
	err = verdicts.EachUnread(ctx, func(records []consumer.Record) error {
		for _, r := range records {
			if e, err := order.ReadPartialEvent(r.Payload); err == nil && confirms(e) {
				delete(lost, e.Order.ID)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(lost)), pageSize) {
		orders, err := verdicts.Stored(ctx, ids)
		if err != nil {
			return err
		}
		if err := s.holdLost(ctx, orders); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) holdLost(ctx context.Context, orders []*order.Scored) error {
	dues, err := s.Dues(ctx, orders)
	if err != nil {
		return err
	}
	var held []*Charge
	for _, o := range orders {
		c := dues[o.ID]
		if c == nil || c.Status != "" {
			continue
		}
		c.Customer, c.OrderJSON = o.Customer, o.AppendJSON(nil)
		c.set(order.PaymentHeld, "", VerdictLost)
		held = append(held, c)
	}
	_, err = s.DB.ExecContext(ctx, insertSQL+" ON CONFLICT DO NOTHING", columns(held)...)
	return postgres.Classify(err)
}

// deleteLostHolds deletes, from the table and from known, the holds that HoldLost made for verdicts
// which have now arrived. That is safe: they were never sent to a provider, nor resolved.
func deleteLostHolds(ctx context.Context, tx *sqlx.Tx, known map[string]*Charge) error {
	var ids, dropped []string
	for id, c := range known {
		if c.Code == VerdictLost {
			ids = append(ids, id)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	err := tx.SelectContext(ctx, &dropped, `
		DELETE FROM payments.charges WHERE order_id IN (
			SELECT order_id FROM payments.charges WHERE order_id = ANY($1) AND status = 'held' AND code = $2 ORDER BY order_id FOR UPDATE
		) RETURNING order_id`, postgres.Replan, ids, VerdictLost)
	for _, id := range dropped {
		delete(known, id)
	}
	return postgres.Classify(err)
}
