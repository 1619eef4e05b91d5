package payment

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/middleware/postgres"
)

// newRetryQueue returns the queue of pending charges. Its limits are its own, so retries never delay first calls.
func (s *Service) newRetryQueue() *postgres.Queue[*Charge, *Charge] {
	pace := newPacer()
	return postgres.NewQueue(postgres.QueueConfig[*Charge, *Charge]{
		MaxRunning: maxCalls,
		Lease:      s.HTTP.leaseLength(),
		Claim:      s.claimDue,
		Work: func(ctx context.Context, c *Charge) (*Charge, bool) {
			pace.run(func() { s.HTTP.charge(ctx, c) })
			return c, c.Settled() || ctx.Err() == nil
		},
		Save: s.saveBackgroundResults,
	})
}

// RetryPending starts on the pending charges that are due: those that got no answer, those of a
// process that died, and those that a person has released. The calls go on after it has returned.
func (s *Service) RetryPending(ctx context.Context) error { return s.retries.Poll(ctx) }

// claimDue leases and returns the due charges of the HTTP provider. It settles or holds the other due ones.
func (s *Service) claimDue(ctx context.Context, limit int) (leased []*Charge, more bool, err error) {
	err = postgres.RetryOnConflict(ctx, s.DB, func(tx *sqlx.Tx) error {
		leased = nil
		due, err := find(ctx, tx, `status = 'pending' AND ask_at <= $1
			AND (SELECT name FROM payments.providers ORDER BY id DESC LIMIT 1) = $2
			ORDER BY ask_at LIMIT $3 FOR UPDATE SKIP LOCKED`, now(), s.Provider, limit)
		more = len(due) == limit
		if err != nil || len(due) == 0 {
			return err
		}
		for _, c := range due {
			if c.KeyExpiresAt == nil { // a person has released it
				c.Provider = s.Provider
			}
			keyExpired := c.KeyExpiresAt != nil && !now().Before(*c.KeyExpiresAt)
			switch {
			case c.Provider != s.Provider, keyExpired:
				c.set(order.PaymentHeld, "", OutcomeUnknown)
			case c.Provider == HTTP:
				s.HTTP.lease(c, now())
				leased = append(leased, c)
			}
		}
		if err := chargeLocally(ctx, tx, due); err != nil {
			return err
		}
		return s.updateAndAnnounce(ctx, tx, due...)
	})
	return leased, more, err
}

// saveBackgroundResults stores the results of calls that no handler waits for.
func (s *Service) saveBackgroundResults(ctx context.Context, results []*Charge) error {
	settled, unknown := splitSettled(results)
	if err := s.scheduleRetries(ctx, unknown); err != nil || len(settled) == 0 {
		return err
	}
	return postgres.InTx(ctx, s.DB, func(tx *sqlx.Tx) error {
		stored, err := find(ctx, tx, `order_id = ANY($1) AND status IN ('pending', 'held') ORDER BY order_id FOR UPDATE`, orderIDs(settled))
		if err != nil {
			return err
		}
		outcomes := byOrder(settled) // two calls about one order may end together
		for i, c := range stored {
			stored[i] = outcomes[c.OrderID]
		}
		return s.updateAndAnnounce(ctx, tx, stored...)
	})
}

// scheduleRetries makes charges whose outcome is unknown due again: after a second, and then twice as long
// each time, up to 256 seconds. It passes over a charge that another call has leased or locked since.
func (s *Store) scheduleRetries(ctx context.Context, charges []*Charge) error {
	if len(charges) == 0 {
		return nil
	}
	dueAt, attempts := make([]time.Time, len(charges)), make([]int, len(charges))
	for i, c := range charges {
		dueAt[i] = now().Add(time.Second << min(c.Attempts-1, 8))
		attempts[i] = c.Attempts
	}
	_, err := s.DB.ExecContext(ctx, `
		UPDATE payments.charges c SET ask_at = given.due_at
		FROM unnest($1::text[], $2::timestamptz[], $3::int[]) AS given (id, due_at, asks)
		WHERE order_id = given.id AND c.asks = given.asks AND order_id = ANY(ARRAY(
			SELECT order_id FROM payments.charges WHERE order_id = ANY($1) AND status = 'pending' FOR UPDATE SKIP LOCKED))`,
		postgres.Replan, orderIDs(charges), dueAt, attempts)
	return postgres.Classify(err)
}
