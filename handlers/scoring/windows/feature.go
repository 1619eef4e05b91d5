// Package windows keeps exact sliding windows over orders. Redis puts each
// entity's orders in one append-only log, and Go does the arithmetic.
package windows

import (
	"time"

	"sluice/handlers/order"
)

// Lookahead is how far past an order's own time its windows reach, so that
// concurrent orders see each other whichever is scored first.
const Lookahead = 5 * time.Second

// Feature is one aggregate over the orders that share an entity with the
// order being scored, in (t − Window, t + Lookahead].
type Feature struct {
	By       []order.Field
	Window   time.Duration
	Agg      Aggregate
	Of       order.Field // unset when Agg reads nothing
	Previous bool        // leave the order itself out
}
