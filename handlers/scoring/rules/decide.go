package rules

import (
	"math"

	"sluice/handlers/order"
	"sluice/handlers/scoring/windows"
)

// NoRate names the reason given to an order whose currency has no rate.
const NoRate = "no-rate"

// never is a threshold that no score reaches.
const never = math.MaxInt64

// scratch is the working memory of one decision.
type scratch struct {
	slots []order.Value
	fired []*rule
}

// Decide scores one order. windowed holds a value for each of Windows.
func (s *Set) Decide(f order.Facts, windowed []order.Value) order.Decision {
	w, ok := s.scratch.Get().(*scratch)
	if !ok {
		w = &scratch{slots: make([]order.Value, len(s.names))}
	}
	s.fill(w.slots, f, windowed)

	var d order.Decision
	var actions action
	w.fired = w.fired[:0]
	for i := range s.rules {
		if r := &s.rules[i]; r.when(w.slots) {
			w.fired = append(w.fired, r)
			d.Score += r.points
			actions |= r.action
		}
	}
	d.Verdict = s.verdict(actions, d.Score)
	d.Features, d.Reasons = s.explain(w)
	s.scratch.Put(w)

	if f.BaseAmount.Kind == order.Absent {
		d.Reasons = append(d.Reasons, s.noRate(f.Currency))
		// Not even an allow rule confirms it: that rule did not see the amount.
		if d.Verdict == order.Confirmed {
			d.Verdict = order.Review
		}
	}
	return d
}

// fill writes every slot, so nothing is left of the order before.
func (s *Set) fill(slots []order.Value, f order.Facts, windowed []order.Value) {
	for i, slot := range s.windowSlots {
		slots[slot] = windowed[i]
	}
	for i := range s.fields {
		slots[s.features+i] = s.fields[i].Read(f)
	}
	for _, d := range s.derived {
		slots[d.slot] = d.value(slots)
	}
}

func (s *Set) verdict(actions action, score int64) order.Status {
	switch {
	case actions&allow != 0:
		return order.Confirmed
	case actions&decline != 0:
		return order.Declined
	case actions&review != 0:
		return order.Review
	case score >= s.decline:
		return order.Declined
	case score >= s.review:
		return order.Review
	default:
		return order.Confirmed
	}
}

// explain copies out the features and what each fired rule read, all in one allocation.
func (s *Set) explain(w *scratch) (features order.Values, reasons order.Reasons) {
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
	features, free = free[:n:n], free[n:]

	reasons = make(order.Reasons, len(w.fired))
	for i, r := range w.fired {
		for j, slot := range r.reads {
			free[j] = order.Named{Name: s.names[slot], Value: w.slots[slot]}
		}
		n = len(r.reads)
		reasons[i] = order.Reason{Rule: r.name, Points: r.points, Action: r.actionName, Reason: r.reason, Values: free[:n:n]}
		free = free[n:]
	}
	return features, reasons
}

func (s *Set) noRate(currency string) order.Reason {
	return order.Reason{
		Rule:   NoRate,
		Action: "review",
		Reason: "The rules have no rate from the currency " + currency + " to " + s.Currency + ", so the amount was not checked",
		Values: order.Values{{Name: "currency", Value: order.TextValue(currency)}},
	}
}
