package scoring

import (
	"context"

	"sluice/handlers/order"
	"sluice/handlers/scoring/rules"
	"sluice/handlers/scoring/windows"
	"sluice/handlers/sink"
)

// history shows the stored orders to the windows.
type history struct {
	*sink.Store
	rules *rules.Set
}

func (h history) Each(ctx context.Context, q windows.Query, visit func(windows.Subject) error) error {
	like := make([]*order.Order, len(q.Like))
	for i, facts := range q.Like {
		like[i] = facts.Order
	}
	return h.Store.Each(ctx, q.From, q.To, q.By, like, func(row *sink.Row) error { return visit(subjectOf(row, h.rules)) })
}

// subjectOf counts a stored order at the rate of its day, unless the rules have
// since moved to another currency.
func subjectOf(row *sink.Row, set *rules.Set) windows.Subject {
	facts := order.Facts{Order: &row.Order, BaseAmount: row.BaseAmount}
	if row.BaseCurrency != set.Currency {
		facts = set.Facts(&row.Order)
	}
	return windows.Subject{Facts: facts, Hash: row.Hash}
}
