package scoring

import (
	"slices"
	"sync"

	"sluice/handlers/order"
	"sluice/handlers/scoring/engine"
	"sluice/handlers/scoring/rules"
	"sluice/handlers/scoring/windows"
)

// scratch is the working memory of one batch. It is reused, as it would otherwise be a third of a worker's garbage.
type scratch struct {
	orders   []engine.Order
	subjects []*windows.Subject
	values   []order.Value
	payloads []byte
}

var scratches = sync.Pool{New: func() any { return &scratch{} }}

// fill returns the orders at the indexes as the engine and the windows take them.
func (s *scratch) fill(set *rules.Set, all []order.Hashed, indexes []int) ([]engine.Order, []*windows.Subject) {
	features := len(set.Windows())
	s.orders, s.subjects = resize(s.orders, len(indexes)), resize(s.subjects, len(indexes))
	s.values = resize(s.values, len(indexes)*features)
	clear(s.values)
	for n, i := range indexes {
		s.orders[n] = engine.NewOrder(set, all[i], s.values[n*features:(n+1)*features])
		s.subjects[n] = &s.orders[n].Subject
	}
	return s.orders, s.subjects
}

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
