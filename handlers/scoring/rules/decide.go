package rules

import (
	"math"

	"sluice/handlers/order"
	"sluice/handlers/scoring/windows"
)

// Names of the reasons that Sluice itself gives, and no rule of the file.
const (
	NoRate    = "no-rate"
	AllowList = "allow-list"
	BlockList = "block-list"
	// WindowFull marks an order with an entity that has too many orders in its window to count.
	WindowFull = "window-full"
)

// never is a threshold that no score reaches.
const never = math.MaxInt64

// scratch is the working memory of one decision.
type scratch struct {
	slots []order.Value
	fired []firing
}

// firing is a rule that fired, or whose condition failed with a type error.
type firing struct {
	*rule
	failure string
}

// Decide scores one order. windowed holds a value for each feature of Windows,
// and listed the reasons from the allow and block lists.
func (s *Set) Decide(f order.Facts, windowed []order.Value, listed ...order.Reason) order.Decision {
	w, ok := s.scratch.Get().(*scratch)
	if !ok {
		w = &scratch{slots: make([]order.Value, len(s.names)+1)}
	}
	defer s.scratch.Put(w)
	unchecked := s.fill(w.slots, f, windowed)
	if f.BaseAmount.Kind == order.Absent {
		unchecked = append(unchecked, s.noRate(f.Currency))
	}

	var d order.Decision
	var actions action
	failed, anyFailed := failure(w.slots), len(unchecked) > 0
	w.fired = w.fired[:0]
	for i := range s.rules {
		switch r := &s.rules[i]; {
		case r.when(w.slots):
			w.fired = append(w.fired, firing{rule: r})
			if !r.shadow {
				d.Score += r.points
				actions |= r.action
			}
		case failed.Kind != order.Absent:
			w.fired = append(w.fired, firing{r, failed.Text})
			anyFailed = anyFailed || !r.shadow
		default:
			continue
		}
		*failed = order.Value{}
	}
	for _, reason := range listed {
		if reason.Rule == BlockList {
			actions |= block
		} else {
			actions |= allow
		}
	}
	s.explain(w, &d)
	d.Reasons = append(append(d.Reasons, listed...), unchecked...)
	// Not even an allow rule confirms an order that could not be checked in full.
	d.Verdict = s.verdict(actions, d.Score)
	if d.Verdict == order.Confirmed && anyFailed {
		d.Verdict = order.Review
	}
	truncateExplanation(&d)
	return d
}

// fill loads an order's values into every slot, overwriting the previous order's.
// It returns a reason for each feature that failed.
func (s *Set) fill(slots []order.Value, f order.Facts, windowed []order.Value) (failed []order.Reason) {
	for i, slot := range s.windowSlots {
		slots[slot] = windowed[i]
	}
	for i, signal := range s.signals {
		slots[signal.slot] = order.Value{}
		if len(s.windowSlots)+i < len(windowed) {
			slots[signal.slot] = windowed[len(s.windowSlots)+i]
		}
	}
	for i := range s.fields {
		slots[s.features+i] = s.fields[i].Read(f)
	}
	for _, d := range s.derived {
		slots[d.slot] = d.value(slots)
		if failure(slots).Kind != order.Absent {
			why := "The feature failed: " + failure(slots).Text
			failed = append(failed, order.Reason{Rule: s.names[d.slot], Action: "review", Reason: why})
			*failure(slots) = order.Value{}
		}
	}
	return failed
}

func (s *Set) verdict(actions action, score int64) order.Status {
	switch {
	case actions&block != 0:
		return order.Declined
	case actions&allow != 0:
		return order.Confirmed
	case actions&decline != 0 || score >= s.decline:
		return order.Declined
	case actions&review != 0 || score >= s.review:
		return order.Review
	default:
		return order.Confirmed
	}
}

// explain copies out the features and what each fired rule read, all in one allocation.
func (s *Set) explain(w *scratch, into *order.Decision) {
	for _, d := range s.derived {
		if v := &w.slots[d.slot]; v.Kind == order.Number {
			v.Number.Decimal = v.Number.RoundBank(windows.Decimals)
		}
	}
	size := 0
	for slot := range s.features {
		if w.slots[slot].Kind != order.Absent {
			size++
		}
	}
	for _, r := range w.fired {
		size += len(r.reads)
	}
	free := make(order.Values, size)
	n := 0
	for slot := range s.features {
		if w.slots[slot].Kind != order.Absent {
			free[n] = order.Named{Name: s.names[slot], Value: w.slots[slot]}
			n++
		}
	}
	into.Features, free = free[:n:n], free[n:]

	into.Reasons = make(order.Reasons, 0, len(w.fired))
	for _, r := range w.fired {
		for j, slot := range r.reads {
			free[j] = order.Named{Name: s.names[slot], Value: w.slots[slot]}
		}
		n = len(r.reads)
		reason := order.Reason{Rule: r.name, Points: r.points, Action: r.actionName, Reason: r.reason, Values: free[:n:n]}
		free = free[n:]
		if r.failure != "" {
			reason.Points, reason.Action, reason.Reason = 0, "review", "The rule failed: "+r.failure
		}
		if r.shadow {
			into.Shadow = append(into.Shadow, reason)
		} else {
			into.Reasons = append(into.Reasons, reason)
		}
	}
}

func (s *Set) noRate(currency string) order.Reason {
	return order.Reason{
		Rule:   NoRate,
		Action: "review",
		Reason: "The rules have no rate from the currency " + currency + " to " + s.Currency + ", so the amount was not checked",
		Values: order.Values{{Name: "currency", Value: order.TextValue(currency)}},
	}
}
