package payment

import (
	"context"
	"errors"
	"slices"
	"time"

	"sluice/handlers/order"
	"sluice/middleware/consumer"
	"sluice/middleware/postgres"
)

const (
	// serialBudget is about how long a batch spends on one customer's calls, which are made one at a time.
	serialBudget = 250 * time.Millisecond
	// maxPostponed is how many of one customer's verdicts are postponed together. A few
	// customers with long queues could otherwise fill all batches for as long as those last.
	maxPostponed = 32
)

// errLongQueue has a verdict delivered again alone, where it waits without taking up room in a batch.
var errLongQueue = errors.New("many of the customer's earlier charges are still to be made")

// chargeOverHTTP charges a batch in rounds, each of which stores rows, makes their calls and stores the answers.
// One round is usually enough. More are needed if slots are short, or if a customer has many orders.
func (s *Service) chargeOverHTTP(ctx context.Context, verdicts []*verdict) error {
	round, later, err := s.awaitRound(ctx, verdicts)
	if err != nil {
		return err
	}
	for start := time.Now(); len(round) > 0; {
		next, err := s.runRound(ctx, round)
		if err != nil {
			return err
		}
		if time.Since(start) <= serialBudget {
			next, later = slices.Concat(next, later), nil
		}
		round, next = s.planRound(next)
		later = slices.Concat(next, later)
	}
	postpone(later)
	return nil
}

// awaitRound plans a batch's first round. It waits while all of the batch's customers are busy.
func (s *Service) awaitRound(ctx context.Context, verdicts []*verdict) (round, later []*verdict, err error) {
	for {
		unlocked := s.caller.customers.nextUnlock()
		round, later = s.planRound(verdicts)
		if len(round) > 0 {
			return round, later, nil
		}
		select {
		case <-unlocked:
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
	}
}

// planRound takes for the next round as many of each customer's verdicts as the provider should answer
// within serialBudget. It takes none of a customer who is busy with calls that went on in the background.
func (s *Service) planRound(verdicts []*verdict) (round, later []*verdict) {
	perCustomer := max(1, int(serialBudget/s.caller.latency.get()))
	room := make(map[string]int, len(verdicts))
	for _, v := range verdicts {
		customer := v.Order.Customer
		free, seen := room[customer]
		if !seen && !s.caller.customers.isBusy(customer) {
			free = perCustomer
		}
		if free > 0 {
			round = append(round, v)
		} else {
			later = append(later, v)
		}
		room[customer] = free - 1
	}
	return round, later
}

// postpone leaves verdicts to a later batch, where they share their commits again.
func postpone(verdicts []*verdict) {
	queued := map[string]int{}
	for _, v := range verdicts {
		queued[v.Order.Customer]++
		v.err = consumer.ErrPostponed
		if queued[v.Order.Customer] > maxPostponed {
			v.err = errLongQueue
		}
	}
}

// runRound charges as many of the verdicts as there are slots for, at least one, and returns the rest.
func (s *Service) runRound(ctx context.Context, verdicts []*verdict) (left []*verdict, err error) {
	// Before the rows are made, so that this wait counts towards MaxWait and not against their leases.
	slots, err := s.caller.reserve(ctx, len(verdicts))
	if err != nil {
		return nil, err
	}
	round, left := verdicts[:slots], verdicts[slots:]
	if err := s.createCharges(ctx, round); err != nil {
		s.caller.release(slots)
		return nil, err
	}
	var leased []*Charge
	owners := make(map[string]*verdict, len(round))
	for _, v := range round {
		if v.created && v.charge.Status == order.PaymentPending {
			leased = append(leased, v.charge)
			owners[v.Order.ID] = v
			v.charge = nil // until its outcome is stored
		}
	}
	s.caller.release(slots - len(leased))

	stored, err := s.saveResults(ctx, s.caller.callAll(ctx, leased))
	for _, c := range stored {
		owners[c.OrderID].charge = c
	}
	return left, err
}

// saveResults stores the results of first calls. It returns the rows of those that got an outcome.
func (s *Service) saveResults(ctx context.Context, results []*Charge) ([]*Charge, error) {
	ctx, cancel := context.WithTimeout(ctx, postgres.BatchTimeout)
	defer cancel()
	settled, unknown := splitSettled(results)
	if err := s.scheduleRetries(ctx, unknown); err != nil || len(settled) == 0 {
		return nil, err
	}
	// The attempt count differs if another delivery of the verdict, or the retry queue, has taken the charge over.
	done, err := s.DB.ExecContext(ctx, updateSQL+` AND c.status = 'pending' AND c.asks = excluded.asks`, columns(settled)...)
	if err != nil {
		return nil, postgres.Classify(err)
	}
	if n, _ := done.RowsAffected(); n == int64(len(settled)) { // pgx always knows
		return settled, nil
	}
	return find(ctx, s.DB, `order_id = ANY($1)`, orderIDs(settled))
}
