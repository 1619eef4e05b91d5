package demo

import (
	"context"
	"slices"
	"time"

	"sluice/app/simulator"
)

const (
	beat = 500 * time.Millisecond
	// An attack comes every so many beats, the first almost at once.
	firstAttack, attackEvery = 2, 60
	// closingTime bounds the data of a demo that is left running.
	closingTime = 12 * time.Hour
)

// trade sends about one shopper a second, and attacks in between.
func (s *shop) trade(ctx context.Context) error {
	var due []simulator.Sample
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	for n := range int(closingTime / beat) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
		now := time.Now()
		for _, kind := range s.cues(n) {
			due = append(due, s.cast.Scene(kind, now, beat)...)
		}
		slices.SortFunc(due, oldestFirst)
		ripe := 0
		for ripe < len(due) && !due[ripe].Order.CreatedAt.After(now) {
			ripe++
		}
		// The visitor may be trying an outage or odd rules, which the shop outlasts.
		if _, err := s.sell(ctx, due[:ripe]); err != nil && ctx.Err() == nil {
			s.Log.Warn("demo: cannot place an order", "error", err)
		}
		due = due[ripe:]
	}
	s.Log.Info("demo: the shop has closed; start the demo again for more orders")
	return nil
}

// cues says who comes on at a beat.
func (s *shop) cues(n int) (kinds []simulator.Kind) {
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

// sell places orders, and has the processor answer those that went through.
func (s *shop) sell(ctx context.Context, samples []simulator.Sample) ([]sale, error) {
	sales, err := s.place(ctx, samples)
	for i := 0; i < len(sales) && err == nil; i++ {
		err = s.answer(ctx, sales[i])
	}
	return sales, err
}
