package payment

import (
	"context"
	"errors"
	"slices"
	"time"

	"sluice/handlers/order"
	"sluice/middleware/postgres"
)

// serialBudget is about how long a batch spends on one customer's calls, which are made one at a time.
const serialBudget = 250 * time.Millisecond

// errCustomerBusy has a verdict delivered again alone, where it can wait without delaying other customers.
var errCustomerBusy = errors.New("the customer's earlier charges are still being made")

// chargeOverHTTP charges a batch in rounds, each of which stores rows, makes their calls and stores the answers.
// One round is usually enough. More are needed if slots are short, or if a customer has many orders.
func (s *Service) chargeOverHTTP(ctx context.Context, verdicts []*verdict, alone bool) error {
	if alone {
		if err := s.caller.customers.waitUntilIdle(ctx, verdicts[0].Order.Customer); err != nil {
			return err
		}
		_, err := s.runRound(ctx, verdicts)
		return err
	}
	start := time.Now()
	for len(verdicts) > 0 {
		round, later := s.planRound(verdicts)
		if time.Since(start) > serialBudget {
			for _, v := range later {
				v.err = errCustomerBusy
			}
			later = nil
		}
		left, err := s.runRound(ctx, round)
		if err != nil {
			return err
		}
		verdicts = slices.Concat(left, later)
	}
	return nil
}

// planRound takes for the next round as many of each customer's verdicts as the provider should answer
// within serialBudget. It fails those of a customer whose earlier calls went on in the background.
func (s *Service) planRound(verdicts []*verdict) (round, later []*verdict) {
	perCustomer := max(1, int(serialBudget/s.caller.latency.get()))
	taken := make(map[string]int, len(verdicts))
	busy := map[string]bool{}
	for _, v := range verdicts {
		customer := v.Order.Customer
		switch {
		case busy[customer], taken[customer] == 0 && s.caller.customers.isBusy(customer):
			busy[customer] = true
			v.err = errCustomerBusy
		case taken[customer] < perCustomer:
			taken[customer]++
			round = append(round, v)
		default:
			later = append(later, v)
		}
	}
	return round, later
}

// runRound charges as many of the verdicts as there are slots for, at least one, and returns the rest.
func (s *Service) runRound(ctx context.Context, verdicts []*verdict) (left []*verdict, err error) {
	if len(verdicts) == 0 {
		return nil, nil
	}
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
