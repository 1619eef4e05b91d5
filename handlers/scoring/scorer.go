// Package scoring gives each order its one verdict.
package scoring

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"sluice/handlers/order"
	"sluice/handlers/scoring/engine"
	"sluice/handlers/scoring/lists"
	"sluice/handlers/scoring/state"
	"sluice/handlers/scoring/windows"
	"sluice/handlers/sink"
	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/middleware/tracing"
)

// Scorer is the handler of the orders topic.
type Scorer struct {
	Epochs  *state.Epochs
	Orders  *sink.Store
	Lists   *lists.Index
	Signals *Signals
	// OnStored is called with new verdicts as soon as they are committed. It must not block, or change them.
	OnStored  func([]*sink.Row)
	Publisher consumer.BatchPublisher
	// Topic is where verdicts are announced.
	Topic   string
	Metrics *Metrics

	// expectStored is set while batches hold orders that are stored already, as after a rewind.
	expectStored atomic.Bool
}

// Handle counts the orders, decides, stores and announces. Each step can be
// repeated, so a crash between any two does no harm.
func (s *Scorer) Handle(ctx context.Context, orders []order.Hashed) error {
	b := &batch{orders: orders, rows: make([]*sink.Row, len(orders)), failed: consumer.BatchError{}}
	err := s.Epochs.With(ctx, func(e *state.Epoch) error { return s.scoreAndStore(ctx, e, b) })
	if err != nil {
		return err
	}
	if err := s.announce(ctx, b); err != nil {
		return err
	}
	return b.failed.OrNil()
}

// scoreAndStore finds or makes a row for each order. Few orders are stored already,
// so it looks them up only after an insert has failed on a taken id, or while expectStored is set.
func (s *Scorer) scoreAndStore(ctx context.Context, e *state.Epoch, b *batch) error {
	lookFirst := s.expectStored.Load()
	for b.hasOpen() {
		if lookFirst {
			if err := s.takeStored(ctx, e, b); err != nil {
				return err
			}
		}
		indexes := b.unstored()
		if len(indexes) == 0 {
			break
		}
		rows, err := s.score(ctx, e, b, indexes)
		if errors.Is(err, windows.ErrLate) {
			continue // without the late ones
		}
		if err != nil {
			return err
		}
		err = s.insert(ctx, e, rows, indexes)
		lookFirst = true // what is still open after this has an id that is taken
		if errors.Is(err, sink.ErrIDTaken) {
			continue
		}
		if err != nil {
			return err
		}
		for n, i := range indexes {
			b.rows[i] = rows[n]
		}
		s.OnStored(rows)
		s.Metrics.observe(rows)
		// After the insert: a label that arrived before its row existed is picked up here.
		if err := e.Revise(ctx, rows); err != nil {
			return err
		}
	}
	return nil
}

// score counts the orders at these indexes in their windows, and returns their rows.
func (s *Scorer) score(ctx context.Context, e *state.Epoch, b *batch, indexes []int) ([]*sink.Row, error) {
	room := scratches.Get().(*scratch)
	defer scratches.Put(room)
	orders, subjects := room.fill(e.Rules, b.orders, indexes)
	now := time.Now()
	for n := range orders {
		orders[n].Listed = s.Lists.Match(orders[n].Order, now)
	}
	if err := s.Signals.read(ctx, e.Rules, orders, indexes); err != nil {
		return nil, err
	}
	postponeLate := func(late []int) bool { return b.postpone(indexes, late) }
	err := e.Windows.Count(ctx, subjects, postponeLate, func(w *windows.Batch) { engine.Score(e.Rules, w, orders) })
	if err != nil {
		return nil, err
	}

	rows, scoredAt := make([]*sink.Row, len(orders)), time.Now().UTC().Truncate(time.Microsecond)
	for n := range orders {
		o := &orders[n]
		rows[n] = &sink.Row{Hash: o.Hash, BaseAmount: o.BaseAmount, BaseCurrency: e.Rules.Currency, Scored: order.Scored{
			Order:        *o.Order,
			Decision:     o.Decision(e.Rules),
			RulesVersion: e.RulesVersion,
			// A microsecond apart, so that a backtest takes orders of one created_at in the same order.
			ScoredAt: scoredAt.Add(time.Duration(n) * time.Microsecond),
		}}
		rows[n].Status = rows[n].Verdict
	}
	return rows, nil
}

func (s *Scorer) insert(ctx context.Context, e *state.Epoch, rows []*sink.Row, indexes []int) error {
	var spans []tracing.Span
	for n := 0; n < len(rows) && tracing.Enabled(); n++ {
		_, span := tracing.Start(consumer.ValueContext(ctx, indexes[n]), "store order", rows[n].ID)
		spans = append(spans, span)
	}
	err := s.Orders.Insert(ctx, rows, e.Number)
	failure := err
	if errors.Is(err, sink.ErrIDTaken) {
		failure = nil // a repeat is routine
	}
	for _, span := range spans {
		span.End(failure)
	}
	return err
}

// announce publishes the verdicts, also those that were stored before: a crash may have kept them from Kafka.
func (s *Scorer) announce(ctx context.Context, b *batch) error {
	room := scratches.Get().(*scratch)
	payloads := room.payloads[:0]
	msgs, indexes := make([]*message.Message, 0, len(b.rows)), make([]int, 0, len(b.rows))
	for i, row := range b.rows {
		if b.failed[i] != nil || row.Erased() { // an erased order's verdict was announced before it was erased
			continue
		}
		event, start := row.Announce(), len(payloads)
		payloads = event.AppendJSON(payloads)
		msgs = append(msgs, consumer.NewMessage(consumer.ValueContext(ctx, i), row.Customer, payloads[start:]))
		indexes = append(indexes, i)
	}
	// The orders are stored, so not even a record that the topic refuses may make one a dead letter too.
	errs := s.Publisher.PublishEach(s.Topic, msgs...)
	if errors.Join(errs...) == nil { // after an error the publisher may still hold the payloads
		room.payloads = payloads
		scratches.Put(room)
		return nil
	}
	if !slices.Contains(errs, nil) && !errors.Is(errs[0], fault.ErrTooLarge) {
		return fault.Outage(fault.Kafka, errs[0])
	}
	for n, err := range errs {
		switch {
		case errors.Is(err, fault.ErrTooLarge):
			b.failed[indexes[n]] = fault.Outage(fault.Kafka, err)
		case err != nil: // only some partitions are down
			b.failed[indexes[n]] = consumer.ErrPostponed
		}
	}
	return nil
}

// Key is the deduplication key. It tells an order from any other, also from one under the same id.
func Key(in order.Hashed) consumer.Key {
	identity := append(append(make([]byte, 0, 128), in.ID...), in.Hash[:]...)
	identity, _ = in.CreatedAt.AppendBinary(identity) // fails only for an odd time zone, and this is UTC
	return consumer.KeyOf(identity)
}
