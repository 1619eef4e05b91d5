// Package backtest scores past orders with the windows and rules of live
// scoring, changing nothing, and measures the result against what became known.
package backtest

import (
	"context"
	"slices"
	"time"

	"sluice/handlers/feedback"
	"sluice/handlers/order"
	"sluice/handlers/scoring/rules"
	"sluice/handlers/scoring/state"
	"sluice/handlers/scoring/windows"
)

// Never is later than every order. A label known then is the truth, but reaches no feature.
var Never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// Past is an order with all that was learnt of it afterwards.
type Past struct {
	order.Hashed
	Labels   []order.Label
	Outcomes []order.Outcome
	Review   *order.Reviewed
	// Lifecycle is what really became of it, and nil for one that Sluice never scored.
	Lifecycle *order.Lifecycle
}

// Source visits the orders created in [from, to), oldest first, each once.
type Source func(ctx context.Context, from, to time.Time, visit func(Past) error) error

// Stored is the Source of the orders in PostgreSQL.
func Stored(history state.History) Source {
	return func(ctx context.Context, from, to time.Time, visit func(Past) error) error {
		return history.InOrder(ctx, from, to, func(s state.Stored) error {
			return visit(Past{order.Hashed{Order: s.Order, Hash: s.Hash}, s.Labels, s.Outcomes, s.Review, s.Lifecycle})
		})
	}
}

// Truth is what an order turned out to be.
type Truth string

// An order is Unknown if it has no label, and was stopped or may yet be charged back.
const (
	Unknown Truth = "unknown"
	Genuine Truth = "genuine"
	Fraud   Truth = "fraud"
)

// truth counts an order without a label as genuine if it went through by the given time.
func (p *Past) truth(silentUntil time.Time) Truth {
	switch label := (feedback.Given{Labels: p.Labels}).Label(); {
	case label != nil && label.Fraud:
		return Fraud
	case label != nil:
		return Genuine
	case order.Facts{Order: p.Order, Lifecycle: p.Lifecycle}.Stopped() || p.CreatedAt.After(silentUntil):
		return Unknown
	default:
		return Genuine
	}
}

// ReadsLabels reports whether any feature of the rules does.
func ReadsLabels(set *rules.Set) bool {
	return slices.ContainsFunc(set.Windows(), func(f windows.Feature) bool { return f.Agg.Labelled })
}
