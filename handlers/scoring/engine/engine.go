// Package engine turns a batch of orders into their verdicts. Live scoring and
// backtests differ only in the Windows that they give it.
package engine

import (
	"sluice/handlers/order"
	"sluice/handlers/scoring/rules"
	"sluice/handlers/scoring/windows"
)

// Order is one order of a batch. Its caller fills in the exported fields.
type Order struct {
	windows.Subject
	// Values has room for each of the rules' windowed features.
	Values []order.Value
	// Signals are the answers of the Go functions that the rules read.
	Signals order.Values
	// Listed has the reasons that the allow and block lists give.
	Listed []order.Reason
	// Unchecked says what could not be checked. Such an order is never confirmed.
	Unchecked []order.Reason

	decision order.Decision
	decided  bool
}

// NewOrder returns an order as a set of rules sees it, with values as room for its features.
func NewOrder(set *rules.Set, in order.Hashed, values []order.Value) Order {
	return Order{Subject: windows.Subject{Facts: set.Facts(in.Order), Hash: in.Hash}, Values: values}
}

// Windows are the windows of one batch. Each method takes an order's index in it.
type Windows interface {
	// Features writes the order's windowed features, and returns the entities whose windows are incomplete.
	Features(i int, values []order.Value) (full []string)
	// NeedsVerdict reports whether a later order's features can depend on this one's verdict.
	NeedsVerdict(i int) bool
	// SetVerdict ends the order's turn. Unless NeedsVerdict said yes, the verdict is a placeholder that nothing reads.
	SetVerdict(i int, verdict order.Status)
}

// Score gives each order its features in turn, so that each sees the verdicts of those before it.
// Verdicts that the windows do not need are left to Decision, which need not wait for them.
func Score(set *rules.Set, w Windows, batch []Order) {
	for i := range batch {
		o := &batch[i]
		for _, entity := range w.Features(i, o.Values) {
			o.Unchecked = append(o.Unchecked, order.Reason{
				Rule:   rules.WindowFull,
				Reason: "This " + entity + " has more orders in its windows than Redis can hold, so the oldest were not counted",
			})
		}
		verdict := order.Confirmed
		if w.NeedsVerdict(i) {
			verdict = o.Decision(set).Verdict
		}
		w.SetVerdict(i, verdict)
	}
}

// Decision applies the rules to an order that has its features, once.
func (o *Order) Decision(set *rules.Set) order.Decision {
	if o.decided {
		return o.decision
	}
	values := o.Values
	if o.Signals != nil {
		values = set.WithSignals(values, o.Signals)
	}
	o.decision, o.decided = set.Decide(o.Facts, values, o.Listed...), true
	for _, reason := range o.Unchecked {
		o.decision.Unchecked(reason.Rule, reason.Reason)
	}
	return o.decision
}

// Assume gives the order a verdict without applying the rules.
func (o *Order) Assume(verdict order.Status) {
	o.decision, o.decided = order.Decision{Verdict: verdict}, true
}
