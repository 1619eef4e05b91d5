package state

import (
	"context"

	"sluice/handlers/order"
	"sluice/handlers/scoring/rules"
	"sluice/handlers/scoring/windows"
	"sluice/handlers/sink"
)

// Epoch is one set of rules, with windows that hold every stored order.
type Epoch struct {
	Shared
	Rules   *rules.Set
	Windows *windows.Store
	history History
}

// Revise tells the windows what has become of stored orders.
func (e *Epoch) Revise(ctx context.Context, rows []*sink.Row) error {
	layout := e.Windows.Layout()
	if !layout.Detailed() || len(rows) == 0 {
		return nil
	}
	stored, err := e.history.subjects(ctx, rows, layout.ReadsFeedback())
	if err != nil {
		return err
	}
	subjects := make([]windows.Subject, len(stored))
	for i := range stored {
		subjects[i] = stored[i].Subject
	}
	return e.Windows.Revise(ctx, subjects...)
}

// Unstored is an order that may have been counted, and will not be stored.
type Unstored struct {
	order.Hashed
	// Holder is the row that has its id, if any.
	Holder *sink.Row
}

// Retract takes orders that will not be stored out of the windows.
func (e *Epoch) Retract(ctx context.Context, orders ...Unstored) error {
	retractions := make([]windows.Retraction, len(orders))
	var holders []*sink.Row
	var indexes []int
	for i, o := range orders {
		retractions[i].Subject = windows.Subject{Facts: e.Rules.Facts(o.Order), Hash: o.Hash}
		if o.Holder != nil && !o.Holder.Erased() && o.Holder.Hash == o.Hash {
			holders = append(holders, o.Holder)
			indexes = append(indexes, i)
		}
	}
	stored, err := e.history.subjects(ctx, holders, e.Windows.Layout().ReadsFeedback())
	if err != nil {
		return err
	}
	for n, i := range indexes {
		retractions[i].Holder = &stored[n].Subject
	}
	return e.Windows.Retract(ctx, retractions...)
}
