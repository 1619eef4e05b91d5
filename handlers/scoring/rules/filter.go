package rules

import (
	"slices"
	"strings"

	"sluice/handlers/order"
	"sluice/handlers/scoring/windows"
)

var (
	lifecycleFields = []string{"accepted", "outcome", "outcome_code", "status", "verdict"}
	verdicts        = []string{string(order.Confirmed), string(order.Review), string(order.Declined)}
	// allowedValues lists the possible values of the fields that are enumerations.
	allowedValues = map[string][]string{
		"status": verdicts, "verdict": verdicts,
		"outcome": {string(order.Authorized), string(order.Refused), string(order.Refunded)},
	}
)

// filter compiles a feature's where. It runs on the orders in a window, not on the order
// being scored, so it reads their fields into slots of its own, and cannot read features.
func (l *loader) filter(n *node) *windows.Filter {
	text := strings.TrimSpace(n.text)
	if known := l.filters[text]; known != nil {
		return known
	}
	set, features, fieldSlots := l.set, l.features, l.fieldSlots
	l.set, l.features, l.fieldSlots, l.inFilter = &Set{}, nil, map[string]int{}, true
	holds := l.expression(n, "where").condition()
	fields := l.set.fields
	l.set, l.features, l.fieldSlots, l.inFilter = set, features, fieldSlots, false

	reads := func(names ...string) bool {
		return slices.ContainsFunc(fields, func(f order.Field) bool { return slices.Contains(names, f.Name) })
	}
	l.filters[text] = &windows.Filter{
		Text:          text,
		ReadsOutcome:  reads("outcome", "outcome_code", "accepted"),
		ReadsVerdict:  reads("verdict", "status"),
		ReadsAccepted: reads("accepted"),
		Holds: func(facts order.Facts) bool {
			slots := make([]order.Value, len(fields)+1)
			for i := range fields {
				slots[i] = fields[i].Read(facts)
			}
			return holds(slots)
		},
	}
	if len(l.filters) > windows.MaxFilters {
		l.add(n.at, "more than the limit of %d different where conditions", windows.MaxFilters)
	}
	return l.filters[text]
}
