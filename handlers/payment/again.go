package payment

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/middleware"
)

// postpone has a charge whose outcome is unknown asked about again: after a
// second, and then twice as long each time, up to about four minutes.
func (s *Service) postpone(ctx context.Context, c *Charge) error {
	_, err := s.DB.ExecContext(ctx, `UPDATE payments.charges SET ask_at = $2 WHERE order_id = $1 AND status = 'pending' AND asks = $3`,
		middleware.Replan, c.OrderID, now().Add(time.Second<<min(c.Asks-1, 8)), c.Asks)
	return middleware.FromPostgres(err)
}

// AskAgain takes up the pending charges that are due: those without an answer,
// those of a process that died, and those that a person has released.
func (s *Service) AskAgain(ctx context.Context) error {
	for {
		claimed, more, err := s.claimDue(ctx)
		if err != nil {
			return err
		}
		var asking sync.WaitGroup
		for i, c := range claimed {
			asking.Go(func() { claimed[i] = s.Remote.ask(ctx, *c) })
		}
		asking.Wait()
		if err := s.saveLateAnswers(ctx, claimed); err != nil || !more {
			return err
		}
	}
}

// claimDue returns the charges to ask the HTTP provider about. It settles or holds the others.
func (s *Service) claimDue(ctx context.Context) (claimed []*Charge, more bool, err error) {
	err = middleware.InTxUntilFirst(ctx, s.DB, func(tx *sqlx.Tx) error {
		claimed = nil
		due, err := find(ctx, tx, `status = 'pending' AND ask_at <= $1
			AND (SELECT name FROM payments.providers ORDER BY id DESC LIMIT 1) = $2
			ORDER BY ask_at LIMIT $3 FOR UPDATE SKIP LOCKED`, now(), s.Provider, maxAsking)
		if more = len(due) == maxAsking; err != nil || len(due) == 0 {
			return err
		}
		for _, c := range due {
			if c.AskUntil == nil { // a person has released it
				c.Provider = s.Provider
			}
			switch {
			case c.Provider != s.Provider, c.AskUntil != nil && !now().Before(*c.AskUntil):
				c.set(order.PaymentHeld, "", OutcomeUnknown)
			case c.Provider == HTTP:
				s.Remote.claim(c, now())
				claimed = append(claimed, c)
			}
		}
		if err := chargeLocally(ctx, tx, due); err != nil {
			return err
		}
		return s.update(ctx, tx, due...)
	})
	return claimed, more, err
}

func (s *Service) saveLateAnswers(ctx context.Context, asked []*Charge) error {
	var answered []*Charge
	for _, c := range asked {
		if c.Settled() {
			answered = append(answered, c)
		} else if err := s.postpone(ctx, c); err != nil {
			return err
		}
	}
	if len(answered) == 0 {
		return nil
	}
	return middleware.InTx(ctx, s.DB, func(tx *sqlx.Tx) error {
		open, err := find(ctx, tx, `order_id = ANY($1) AND status IN ('pending', 'held') ORDER BY order_id FOR UPDATE`, orderIDs(answered))
		if err != nil {
			return err
		}
		stillOpen := byOrder(open)
		return s.update(ctx, tx, slices.DeleteFunc(answered, func(c *Charge) bool { return stillOpen[c.OrderID] == nil })...)
	})
}

// CountOpen keeps the metric of open charges fresh, and logs those that wait for a person.
func (s *Service) CountOpen(ctx context.Context) error {
	var pending, held int
	err := s.DB.QueryRowContext(ctx, `
		SELECT (SELECT count(*) FROM payments.charges WHERE status = 'pending'), (SELECT count(*) FROM payments.charges WHERE status = 'held')`,
		middleware.Replan).Scan(&pending, &held)
	if err != nil {
		s.open.Reset() // or an old count would outvote the other processes' fresh ones
		return middleware.FromPostgres(err)
	}
	s.open.WithLabelValues(string(order.PaymentPending)).Set(float64(pending))
	if s.open.WithLabelValues(string(order.PaymentHeld)).Set(float64(held)); held > 0 {
		s.Log.Warn("payments are held for a person; GET /payments?status=held lists them", "held", held)
	}
	return nil
}
