package payment

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/middleware/groupcommit"
	"sluice/middleware/health"
	"sluice/middleware/postgres"
)

// postpone has a charge whose outcome is unknown asked about again: after a
// second, and then twice as long each time, up to about four minutes.
func (s *Service) postpone(ctx context.Context, c *Charge) error {
	_, err := s.DB.ExecContext(ctx, `UPDATE payments.charges SET ask_at = $2 WHERE order_id = $1 AND status = 'pending' AND asks = $3`,
		postgres.Replan, c.OrderID, now().Add(time.Second<<min(c.Asks-1, 8)), c.Asks)
	return postgres.Classify(err)
}

// RetryPending takes up the pending charges that are due: those without an answer, those of a
// process that died, and those that a person has released. Slow calls go on after it has returned.
func (s *Service) RetryPending(ctx context.Context) error {
	var asking sync.WaitGroup
	for more := true; more; {
		// Room first, so that a claim does not run out while its call waits to begin.
		room, err := s.repeatCalls.acquire(ctx, maxRecent)
		if err != nil {
			return err
		}
		var claimed []*Charge
		claimed, more, err = s.claimDue(ctx, room)
		if err != nil {
			s.repeatCalls.release(room)
			return err
		}
		s.repeatCalls.release(room - len(claimed))
		for _, c := range claimed {
			asking.Go(func() {
				s.repeatCalls.run(func() { c = s.HTTP.ask(ctx, *c) })
				s.saveLate(ctx, c)
			})
		}
		health.Report(ctx, s.saveError())
	}
	answered := make(chan struct{})
	go func() { asking.Wait(); close(answered) }()
	select {
	case <-answered:
	case <-time.After(slowAfter):
	}
	return s.saveError()
}

// claimDue returns the charges to ask the HTTP provider about. It settles or holds the others.
func (s *Service) claimDue(ctx context.Context, most int) (claimed []*Charge, more bool, err error) {
	err = postgres.RetryOnConflict(ctx, s.DB, func(tx *sqlx.Tx) error {
		claimed = nil
		due, err := find(ctx, tx, `status = 'pending' AND ask_at <= $1
			AND (SELECT name FROM payments.providers ORDER BY id DESC LIMIT 1) = $2
			ORDER BY ask_at LIMIT $3 FOR UPDATE SKIP LOCKED`, now(), s.Provider, most)
		more = len(due) == most
		if err != nil || len(due) == 0 {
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
				s.HTTP.claim(c, now())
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

// lateSave is how a call of saveLate ended.
type lateSave struct {
	at  time.Time
	err error
}

// saveLate stores what came of a call that no verdict waits for. If that fails, the charge stays pending and is asked about again.
func (s *Service) saveLate(ctx context.Context, asked *Charge) {
	_, err := s.lateAnswers.Do(ctx, asked)
	s.lastSave.Store(&lateSave{time.Now(), err})
}

// saveError is the latest save's error, until its charge has had time to be asked about again.
func (s *Service) saveError() error {
	last := s.lastSave.Load()
	if last == nil || time.Since(last.at) > 2*s.HTTP.claimLength() {
		return nil
	}
	return last.err
}

func (s *Service) saveLateAnswers(ctx context.Context, calls []groupcommit.Call[*Charge, struct{}]) error {
	var answered []*Charge
	for _, c := range groupcommit.Inputs(calls) {
		if c.Settled() {
			answered = append(answered, c)
		} else if err := s.postpone(ctx, c); err != nil {
			return err
		}
	}
	if len(answered) == 0 {
		return nil
	}
	return postgres.InTx(ctx, s.DB, func(tx *sqlx.Tx) error {
		open, err := find(ctx, tx, `order_id = ANY($1) AND status IN ('pending', 'held') ORDER BY order_id FOR UPDATE`, orderIDs(answered))
		if err != nil {
			return err
		}
		stillOpen := byOrder(open)
		return s.update(ctx, tx, slices.DeleteFunc(answered, func(c *Charge) bool {
			isOpen := stillOpen[c.OrderID] != nil
			delete(stillOpen, c.OrderID) // two calls about one order may end together
			return !isOpen
		})...)
	})
}

// CountOpen keeps the metric of open charges fresh, and logs those that wait for a person.
func (s *Service) CountOpen(ctx context.Context) error {
	var pending, held int
	err := s.DB.QueryRowContext(ctx, `
		SELECT (SELECT count(*) FROM payments.charges WHERE status = 'pending'), (SELECT count(*) FROM payments.charges WHERE status = 'held')`,
		postgres.Replan).Scan(&pending, &held)
	if err != nil {
		s.open.Reset() // or an old count would outvote the other processes' fresh ones
		return postgres.Classify(err)
	}
	s.open.WithLabelValues(string(order.PaymentPending)).Set(float64(pending))
	s.open.WithLabelValues(string(order.PaymentHeld)).Set(float64(held))
	if held > 0 {
		s.Log.Warn("payments are held for a person; GET /payments?status=held lists them", "held", held)
	}
	return nil
}
