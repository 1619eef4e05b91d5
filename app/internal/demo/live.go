package demo

import (
	"context"
	"slices"
	"time"

	"sluice/app/simulator"
)

const (
	tick = 500 * time.Millisecond
	// An attack starts every attackEvery ticks, the first almost at once.
	firstAttack, attackEvery = 2, 60
	// maxRunTime bounds the data of a demo that is left running.
	maxRunTime = 12 * time.Hour
)

// sendLiveOrders sends about one ordinary order a second, with attacks in between.
func (s *shop) sendLiveOrders(ctx context.Context) error {
	var due []simulator.Sample
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for n := range int(maxRunTime / tick) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
		now := time.Now()
		for _, kind := range s.kindsAt(n) {
			due = append(due, s.generator.Scene(kind, now, tick)...)
		}
		slices.SortFunc(due, oldestFirst)
		ready := 0
		for ready < len(due) && !due[ready].Order.CreatedAt.After(now) {
			ready++
		}
		// Carry on after an error: the user may be trying out an outage or unusual rules.
		if _, err := s.sell(ctx, due[:ready]); err != nil && ctx.Err() == nil {
			s.Log.Warn("demo: placing an order failed", "error", err)
		}
		due = due[ready:]
	}
	s.Log.Info("demo: the shop has closed; start the demo again for more orders")
	return nil
}

// kindsAt returns the kinds of traffic that start at the nth tick.
func (s *shop) kindsAt(n int) (kinds []simulator.Kind) {
	if s.random.IntN(2) == 0 {
		kinds = append(kinds, simulator.Ordinary)
	}
	switch n % (2 * attackEvery) {
	case firstAttack:
		s.Log.Info("demo: a card tester is trying stolen cards")
		kinds = append(kinds, simulator.CardTesting)
	case firstAttack + attackEvery:
		s.Log.Info("demo: thieves are ordering on three shoppers' accounts")
		kinds = append(kinds, slices.Repeat([]simulator.Kind{simulator.AccountTakeover}, 3)...)
	}
	return kinds
}

// sell places orders, and reports an outcome for each confirmed one.
func (s *shop) sell(ctx context.Context, samples []simulator.Sample) ([]sale, error) {
	sales, err := s.place(ctx, samples)
	for i := 0; i < len(sales) && err == nil; i++ {
		err = s.reportOutcome(ctx, sales[i])
	}
	return sales, err
}
