// Package windows keeps exact sliding windows over orders. Redis puts each
// entity's orders in one append-only log, and Go does the arithmetic.
package windows

import (
	"time"

	"sluice/handlers/order"
)

// minLookahead is how far past an order's own time every window reaches, so that
// concurrent orders see each other whichever is scored first.
const minLookahead = 5 * time.Second

// Feature is one aggregate over the orders scored so far that share an entity with
// the order at t: those in (t − Window, t + Window], or for history in (t − Window, t + 5 s].
type Feature struct {
	By       []order.Field
	Window   time.Duration
	Agg      Aggregate
	Of       order.Field // unset when Agg reads nothing
	Previous bool        // leave the order itself out
	// SkipFrauds leaves out the orders that are known to be frauds.
	SkipFrauds bool
	Where      *Filter // nil takes every order
	// GenuineAfter is how long an order that went through must stay without a
	// label to count as genuine.
	GenuineAfter time.Duration
}

// MaxFilters is how many different filters one entity's features can have.
const MaxFilters = 30

// Filter picks the orders that a feature counts.
type Filter struct {
	// Text is the same for two filters only if they pick the same orders.
	Text  string
	Holds func(order.Facts) bool
	// ReadsOutcome is set if it reads the processor's answer.
	ReadsOutcome bool
	// ReadsVerdict is set if it reads the verdict or the status.
	ReadsVerdict bool
	// ReadsAccepted is set if it reads accepted, which follows from the verdict only in a live order.
	ReadsAccepted bool
}

// Subject is an order to count, with what has become of it so far.
type Subject struct {
	order.Facts
	Hash order.Hash
	// Revision rises with each change to the facts. It is zero before the verdict.
	Revision int
	// Labels are in the order in which they were given.
	Labels []order.Label
}
