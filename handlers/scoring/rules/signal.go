package rules

import (
	"slices"

	"sluice/handlers/order"
)

// SignalNameRule completes a sentence about a name that IsSignalName refuses.
const SignalNameRule = "must be up to 64 letters, digits and underscores, and not start with a digit"

// IsSignalName reports whether a signal can have the name.
func IsSignalName(name string) bool { return featureName.MatchString(name) && len(name) <= 64 }

// SignalFeature is a feature whose value comes from a Go function.
type SignalFeature struct {
	Feature, Signal string

	slot int
	at   position
}

// readSignal checks only the syntax of the name. Which signals exist depends on the
// program, and every program must be able to parse every stored version.
func (l *loader) readSignal(f *feature, keys map[string]*node) {
	n := keys["signal"]
	for _, key := range slices.Concat(windowKeys, []string{"expr"}) {
		if value := keys[key]; value != nil {
			l.add(value.at, "a feature with signal has no use for %s", key)
		}
	}
	if !IsSignalName(n.text) {
		l.add(n.at, "the signal's name %s", SignalNameRule)
	}
	l.set.signals = append(l.set.signals, SignalFeature{f.name, n.text, f.slot, n.at})
}

// Signals lists the features that are signals. Callers must not change it.
func (s *Set) Signals() []SignalFeature { return s.signals }

// CheckSignals returns Errors if the rules read a signal that is not among those registered.
func (s *Set) CheckSignals(registered []string) error {
	var m mistakes
	for _, f := range s.signals {
		if !slices.Contains(registered, f.Signal) {
			m.add(f.at, "this program registers no signal %q; it has %v", f.Signal, registered)
		}
	}
	if len(m.list) > 0 {
		return m.sorted()
	}
	return nil
}

// WithSignals appends the signals' values to windowed, for Decide. features holds them by
// feature name, as a stored verdict does. Decide treats signals that it is not given as absent.
func (s *Set) WithSignals(windowed []order.Value, features order.Values) []order.Value {
	all := slices.Clip(windowed[:len(s.windowSlots)])
	for _, f := range s.signals {
		all = append(all, features.Get(f.Feature))
	}
	return all
}

// SignalsOf names the signals that a rule reads, itself or through derived features.
func (s *Set) SignalsOf(ruleName string) (names []string) {
	i := slices.IndexFunc(s.rules, func(r rule) bool { return r.name == ruleName })
	if i < 0 {
		return nil
	}
	read := make([]bool, len(s.names))
	for _, slot := range s.rules[i].reads {
		read[slot] = true
	}
	// In reverse order, each feature is visited before those that it reads.
	for _, d := range slices.Backward(s.derived) {
		for _, slot := range d.reads {
			read[slot] = read[slot] || read[d.slot]
		}
	}
	for _, signal := range s.signals {
		if read[signal.slot] && !slices.Contains(names, signal.Signal) {
			names = append(names, signal.Signal)
		}
	}
	return names
}
