// Package scoring gives each order its one verdict.
package scoring

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"sluice/handlers/order"
	"sluice/handlers/scoring/rules"
	"sluice/handlers/scoring/windows"
	"sluice/handlers/sink"
	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/middleware/tracing"
)

// Scorer is the handler of the orders topic.
type Scorer struct {
	Epochs    *Epochs
	Orders    *sink.Store
	Publisher message.Publisher
	// Topic is where verdicts are announced.
	Topic   string
	Metrics *Metrics
}

// Handle counts the order, decides, stores and announces. Each step can be
// repeated, so a crash between any two does no harm.
func (s *Scorer) Handle(ctx context.Context, in order.Hashed) error {
	stored, err := s.scoreAndStore(ctx, in)
	if err != nil {
		return err
	}
	if stored.Erased() && in.Repeats(stored.Hash, stored.CreatedAt) {
		return s.Undo(ctx, in) // it counts in no window, and its verdict was announced before it was erased
	}
	if stored.Hash != in.Hash || !stored.CreatedAt.Equal(in.CreatedAt) {
		// A retry may bring the fingerprint of a token that was stored under its sent hash.
		if !in.Repeats(stored.Hash, stored.CreatedAt) && !in.Repeats(stored.Order.Hash(), stored.CreatedAt) {
			return fault.Permanent(fmt.Errorf("id %q belongs to a different order, which is already stored", in.ID))
		}
		// A repeat for which another time was filled in must count at the stored one.
		if err := s.Undo(ctx, in); err != nil {
			return err
		}
	}
	return s.announce(ctx, stored)
}

var payloads = sync.Pool{New: func() any { return new(make([]byte, 0, 1024)) }}

func (s *Scorer) announce(ctx context.Context, stored *sink.Row) error {
	event, payload := stored.Announce(), payloads.Get().(*[]byte)
	*payload = event.AppendJSON((*payload)[:0])
	err := s.Publisher.Publish(s.Topic, consumer.NewMessage(ctx, stored.Customer, *payload))
	if err == nil { // after an error the publisher may still hold it
		payloads.Put(payload)
	}
	// The order is stored, so not even a record that the topic refuses may make it a dead letter too.
	return fault.Outage(fault.Kafka, err)
}

// scoreAndStore returns the row that holds the order's id, which may be an earlier one.
func (s *Scorer) scoreAndStore(ctx context.Context, in order.Hashed) (stored *sink.Row, err error) {
	err = s.Epochs.with(ctx, func(e *epoch) error {
		facts := e.rules.Facts(in.Order)
		features, err := e.windows.Add(ctx, windows.Subject{Facts: facts, Hash: in.Hash})
		if err != nil {
			return err
		}
		now := time.Now()
		row := &sink.Row{Hash: in.Hash, BaseAmount: facts.BaseAmount, BaseCurrency: e.rules.Currency, Scored: order.Scored{
			Order:        *in.Order,
			RulesVersion: e.RulesVersion,
			ScoredAt:     now.UTC().Truncate(time.Microsecond),
		}}
		if listed := s.Epochs.Lists.Match(in.Order, now); len(e.rules.Signals()) == 0 {
			row.Decision = e.rules.Decide(facts, features.Values, listed...)
		} else if row.Decision, err = s.Epochs.Signals.decide(ctx, e.rules, facts, features.Values, listed); err != nil {
			return err
		}
		for _, entity := range features.Full {
			row.Unchecked(rules.WindowFull, "This "+entity+" has more orders in its windows than Redis can hold, so the oldest were not counted")
			s.Metrics.fullWindows.Inc()
		}
		row.Status = row.Verdict
		_, step := tracing.Start(ctx, "store order", in.ID)
		stored, err = s.Orders.Insert(ctx, row, e.Number)
		step.End(err)
		if err != nil {
			return err
		}
		if stored == row {
			s.Metrics.observe(&row.Scored)
		}
		// Only now, so that a label which came too early to find the row is found here.
		return e.revise(ctx, stored)
	})
	return stored, err
}

// Undo takes an order out of the windows, unless it is the one that is stored.
func (s *Scorer) Undo(ctx context.Context, in order.Hashed) error {
	stored, err := s.Orders.Find(ctx, in.ID)
	if stored != nil && stored.Erased() {
		stored = nil
	}
	if err != nil || stored != nil && stored.Hash == in.Hash && stored.CreatedAt.Equal(in.CreatedAt) {
		return err
	}
	return s.Epochs.with(ctx, func(e *epoch) error {
		var holder *windows.Subject
		if stored != nil && stored.Hash == in.Hash {
			subjects, err := e.history.subjects(ctx, []*sink.Row{stored}, e.windows.Layout().ReadsFeedback())
			if err != nil {
				return err
			}
			holder = &subjects[0].Subject
		}
		return e.windows.Retract(ctx, windows.Subject{Facts: e.rules.Facts(in.Order), Hash: in.Hash}, holder)
	})
}

// Key tells an order from any other, also from one under the same id.
func Key(in order.Hashed) consumer.Key {
	identity := append(append(make([]byte, 0, 128), in.ID...), in.Hash[:]...)
	identity, _ = in.CreatedAt.AppendBinary(identity) // fails only for an odd time zone, and this is UTC
	return consumer.KeyOf(identity)
}

func outdated(err error) bool {
	return errors.Is(err, windows.ErrStale) || errors.Is(err, sink.ErrOldEpoch)
}
