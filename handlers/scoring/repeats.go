package scoring

import (
	"context"
	"fmt"

	"sluice/handlers/order"
	"sluice/handlers/scoring/state"
	"sluice/handlers/sink"
	"sluice/middleware/fault"
)

// takeStored gives the orders whose id is taken the row that holds it: the stored row wins.
// A different order under that id fails, and the windows count only the stored one.
func (s *Scorer) takeStored(ctx context.Context, e *state.Epoch, b *batch) error {
	var indexes []int
	var ids []string
	for i, o := range b.orders {
		if b.isOpen(i) {
			indexes = append(indexes, i)
			ids = append(ids, o.ID)
		}
	}
	found, err := s.Orders.FindAll(ctx, ids)
	if err != nil {
		return err
	}
	var stored []*sink.Row
	var losers []state.Unstored // counted in the windows, but another order is stored under their id
	for n, row := range found {
		if row == nil {
			continue
		}
		stored = append(stored, row)
		if in := b.orders[indexes[n]]; !isSameOrder(row, in) {
			losers = append(losers, state.Unstored{Hashed: in, Holder: row})
		}
	}
	s.expectStored.Store(len(stored) > 0)
	if err := e.Retract(ctx, losers...); err != nil {
		return err
	}
	// Whoever stored them may have crashed before this step.
	if err := e.Revise(ctx, stored); err != nil {
		return err
	}
	for n, row := range found {
		i := indexes[n]
		b.rows[i] = row
		if row != nil && !repeats(b.orders[i], row) {
			b.failed[i] = fault.Permanent(fmt.Errorf("id %q belongs to a different order, which is already stored", row.ID))
		}
	}
	return nil
}

// isSameOrder reports whether the row is this very order, and so has the same entries in the windows.
// A retry for which another time was filled in repeats the row, but has entries of its own.
func isSameOrder(row *sink.Row, in order.Hashed) bool {
	return row != nil && !row.Erased() && row.Hash == in.Hash && row.CreatedAt.Equal(in.CreatedAt)
}

func repeats(in order.Hashed, row *sink.Row) bool {
	// A retry may bring the fingerprint of a token that was stored under its sent hash.
	return in.Repeats(row.Hash, row.CreatedAt) || in.Repeats(row.Order.Hash(), row.CreatedAt)
}

// Undo takes an order out of the windows, unless it is the one that is stored.
func (s *Scorer) Undo(ctx context.Context, in order.Hashed) error {
	row, err := s.Orders.Find(ctx, in.ID)
	if err != nil || isSameOrder(row, in) {
		return err
	}
	return s.Epochs.With(ctx, func(e *state.Epoch) error { return e.Retract(ctx, state.Unstored{Hashed: in, Holder: row}) })
}
