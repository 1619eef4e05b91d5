package payment

import (
	"context"
	"fmt"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/middleware/postgres"
	"sluice/middleware/tracing"
)

// createCharges gives each verdict its order's charge: the stored one, or else a new one.
func (s *Service) createCharges(ctx context.Context, verdicts []*verdict) error {
	ctx, cancel := context.WithTimeout(ctx, postgres.BatchTimeout)
	defer cancel()
	spans := make([]tracing.Span, len(verdicts))
	for i, v := range verdicts {
		_, spans[i] = tracing.Start(consumer.ValueContext(ctx, v.index), "store payment", v.Order.ID)
	}
	err := postgres.RetryOnConflict(ctx, s.DB, func(tx *sqlx.Tx) error { return s.findOrInsert(ctx, tx, verdicts) })
	for _, span := range spans {
		span.End(err)
	}
	if err != nil {
		return err
	}
	return s.takeOverPending(ctx, verdicts)
}

func (s *Service) findOrInsert(ctx context.Context, tx *sqlx.Tx, verdicts []*verdict) error {
	history, err := providerHistory(ctx, tx)
	if err != nil {
		return err
	}
	ids := make([]string, len(verdicts))
	for i, v := range verdicts {
		ids[i] = v.Order.ID
	}
	stored, err := find(ctx, tx, `order_id = ANY($1)`, ids)
	if err != nil {
		return err
	}
	known := byOrder(stored)
	if err := deleteLostHolds(ctx, tx, known); err != nil {
		return err
	}
	var added []*Charge
	for _, v := range verdicts {
		v.charge, v.created, v.err = known[v.Order.ID], false, nil
		if v.charge != nil {
			continue
		}
		v.charge, v.err = s.newCharge(v, history)
		if v.charge != nil {
			v.created = true
			known[v.Order.ID] = v.charge
			added = append(added, v.charge)
		}
	}
	if len(added) == 0 {
		return nil
	}
	if err := chargeLocally(ctx, tx, added); err != nil {
		return err
	}
	return postgres.InsertNew(ctx, tx, insertSQL, columns(added)...)
}

// newCharge returns the row for an order that has none, or nil if it is not to be charged.
func (s *Service) newCharge(v *verdict, history []providerChoice) (*Charge, error) {
	o, provider := v.Order, providerAt(history, v.At)
	c := &Charge{OrderID: o.ID, Customer: o.Customer, OrderJSON: v.OrderJSON, Trace: v.trace, Payment: order.Payment{
		Status: order.PaymentPending, Provider: provider, Amount: o.Amount(), Currency: o.Currency, At: now(),
	}}
	switch {
	case provider == None:
		return nil, nil
	case provider != s.Provider && provider == history[0].Name:
		return nil, fault.Outage("payment provider", fmt.Errorf("it has been changed to %s; restart this process with it", provider))
	case provider != s.Provider:
		c.set(order.PaymentHeld, "", ProviderChanged)
	case c.At.Sub(v.At) > s.MaxWait:
		c.set(order.PaymentHeld, "", WaitedTooLong)
	case provider == HTTP:
		// From the verdict's time: if a restore has lost this row, the key was first sent no earlier.
		s.HTTP.lease(c, v.At)
	}
	return c, nil
}

// takeOverPending leaves the charges that an earlier delivery began to the retry queue. It raises their
// attempt count, which keeps that delivery's handler from saving an answer: the verdict is about to be
// acknowledged here, so if that handler then failed to announce the outcome, nothing else would.
func (s *Service) takeOverPending(ctx context.Context, verdicts []*verdict) error {
	var begun []*verdict
	var ids []string
	for _, v := range verdicts {
		if v.charge != nil && v.charge.Status == order.PaymentPending && !v.created {
			begun = append(begun, v)
			ids = append(ids, v.Order.ID)
		}
	}
	if len(begun) == 0 {
		return nil
	}
	_, err := s.DB.ExecContext(ctx, `
		UPDATE payments.charges SET asks = asks + 1 WHERE order_id = ANY(ARRAY(
			SELECT order_id FROM payments.charges WHERE order_id = ANY($1) AND status = 'pending' ORDER BY order_id FOR UPDATE))`,
		postgres.Replan, ids)
	if err != nil {
		return postgres.Classify(err)
	}
	stored, err := s.Find(ctx, ids) // an answer may have been saved just before
	for _, v := range begun {
		v.charge = stored[v.Order.ID]
	}
	return err
}
