package state

import (
	"context"
	"time"

	"sluice/handlers/feedback"
	"sluice/handlers/order"
	"sluice/handlers/scoring/rules"
	"sluice/handlers/scoring/windows"
	"sluice/handlers/sink"
)

// History shows the stored orders, with what has become of them, as one set of rules sees them.
type History struct {
	orders   *sink.Store
	feedback *feedback.Store
	rules    *rules.Set
}

// History returns the stored orders as the rules see them.
func (es *Epochs) History(set *rules.Set) History { return History{es.Orders, es.Feedback, set} }

// Stored is an order as the windows should hold it now, and how it came to be so.
type Stored struct {
	windows.Subject
	Review   *order.Reviewed
	Outcomes []order.Outcome
}

// Span implements windows.History.
func (h History) Span(ctx context.Context) (oldest, newest time.Time, found bool, err error) {
	return h.orders.Span(ctx)
}

// Each implements windows.History.
func (h History) Each(ctx context.Context, q windows.Query, visit func(windows.Subject) error) error {
	like := make([]*order.Order, len(q.Like))
	for i, facts := range q.Like {
		like[i] = facts.Order
	}
	return h.stream(ctx, q.Feedback, func(s Stored) error { return visit(s.Subject) }, func(visit func(*sink.Row) error) error {
		return h.orders.Each(ctx, q.From, q.To, q.By, like, visit)
	})
}

// Feedback implements windows.History.
func (h History) Feedback(ctx context.Context, ids []string) ([]windows.Feedback, error) {
	given, err := h.feedback.OfAll(ctx, ids)
	all := make([]windows.Feedback, len(given))
	for i, g := range given {
		all[i].Labels = g.Labels
		if outcome := g.Outcome(); outcome != nil {
			all[i].Result, all[i].Code = outcome.Result, outcome.Code
		}
	}
	return all, err
}

// InOrder visits the orders created in [from, to), oldest first, with all their feedback.
func (h History) InOrder(ctx context.Context, from, to time.Time, visit func(Stored) error) error {
	return h.stream(ctx, true, visit, func(visit func(*sink.Row) error) error { return h.orders.EachInOrder(ctx, from, to, visit) })
}

// stream gathers the rows that read yields, so that one query fetches the feedback of many.
func (h History) stream(ctx context.Context, withFeedback bool, visit func(Stored) error, read func(func(*sink.Row) error) error) error {
	rows := make([]*sink.Row, 0, 64)
	flush := func() error {
		all, err := h.subjects(ctx, rows, withFeedback)
		for i := 0; i < len(all) && err == nil; i++ {
			err = visit(all[i])
		}
		rows = rows[:0]
		return err
	}
	err := read(func(row *sink.Row) error {
		if row.Erased() {
			return nil
		}
		rows = append(rows, row)
		if len(rows) < 2000 {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

func (h History) subjects(ctx context.Context, rows []*sink.Row, withFeedback bool) (all []Stored, err error) {
	given := make([]feedback.Given, len(rows))
	if withFeedback && len(rows) > 0 {
		ids := make([]string, len(rows))
		for i, row := range rows {
			ids[i] = row.ID
		}
		given, err = h.feedback.OfAll(ctx, ids)
		if err != nil {
			return nil, err
		}
	}
	all = make([]Stored, len(rows))
	for i, row := range rows {
		all[i] = Stored{h.subject(row, given[i]), row.Review, given[i].Outcomes}
	}
	return all, nil
}

// subject counts a stored order at the rate of its day, unless it had none,
// or the rules have since moved to another currency.
func (h History) subject(row *sink.Row, given feedback.Given) windows.Subject {
	s := windows.Subject{Hash: row.Hash, Revision: 1 + len(given.Outcomes), Labels: given.Labels}
	s.Facts = order.Facts{Order: &row.Order, BaseAmount: row.BaseAmount}
	if row.BaseAmount.Kind == order.Absent || row.BaseCurrency != h.rules.Currency {
		s.Facts = h.rules.Facts(&row.Order)
	}
	s.Lifecycle = &order.Lifecycle{Verdict: row.Verdict, Status: row.Status}
	if outcome := given.Outcome(); outcome != nil {
		s.Lifecycle.Result, s.Lifecycle.Code = outcome.Result, outcome.Code
	}
	if row.Review != nil {
		s.Revision++
	}
	return s
}
