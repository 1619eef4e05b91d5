package scoring

import (
	"slices"

	"sluice/handlers/order"
	"sluice/handlers/sink"
	"sluice/middleware/consumer"
)

// batch is the orders of one call, with what has become of each so far.
type batch struct {
	orders []order.Hashed
	// rows has the row that holds each order's id, once that is known.
	rows   []*sink.Row
	failed consumer.BatchError
}

// isOpen reports whether an order still needs a row in this call.
func (b *batch) isOpen(i int) bool { return b.rows[i] == nil && b.failed[i] == nil }

func (b *batch) hasOpen() bool {
	for i := range b.orders {
		if b.isOpen(i) {
			return true
		}
	}
	return false
}

// postpone leaves late orders, and their customers' later ones, to another batch, so that the
// others need not wait while history is read. It returns false if there are no others.
func (b *batch) postpone(indexes, late []int) bool {
	var postponed []int
	customers := map[string]bool{}
	for n, i := range indexes {
		_, isLate := slices.BinarySearch(late, n)
		if customer := b.orders[i].Customer; isLate || customers[customer] {
			customers[customer] = true
			postponed = append(postponed, i)
		}
	}
	if len(postponed) == len(indexes) {
		return false
	}
	for _, i := range postponed {
		b.failed[i] = consumer.ErrPostponed
	}
	return true
}

// unstored returns the indexes of the open orders. Of several with one id, it takes the first.
func (b *batch) unstored() []int {
	indexes, seen := make([]int, 0, len(b.orders)), make(map[string]bool, len(b.orders))
	for i, o := range b.orders {
		if b.isOpen(i) && !seen[o.ID] {
			indexes = append(indexes, i)
			seen[o.ID] = true
		}
	}
	return indexes
}
