package rules

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"sluice/handlers/order"
	"sluice/handlers/scoring/windows"
)

// feature is a declared feature, as expressions see it.
type feature struct {
	name string
	slot int
	expr *node // of a derived feature, until it is compiled
	term term
}

var (
	featureName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	keywords    = strings.Fields("and or not in contains startsWith endsWith matches true false nil null let if else attributes")
	// hideableFields came after the first release, so a rules file may have features of their names.
	hideableFields = []string{"seconds_late"}
	windowKeys     = []string{"by", "window", "agg", "of", "previous", "where", "skip_frauds"}
)

func (l *loader) readFeatures(n *node) {
	if len(n.pairs) > maxFeatures {
		l.add(n.pairs[maxFeatures].key.at, "more than the limit of %d features", maxFeatures)
	}
	l.set.features = len(n.pairs)
	all := make([]*feature, len(n.pairs))
	for slot, p := range n.pairs {
		f := &feature{name: p.key.text, slot: slot, term: slotTerm(slot, order.Absent)}
		all[slot], l.set.names = f, append(l.set.names, f.name)
		if l.checkFeatureName(p.key) {
			l.features[f.name] = f
		}
		if l.expect(p.value, mapping, "a feature", "a mapping such as {by: ip, window: 1h, agg: count} or {expr: amount / 2}") {
			l.readFeature(f, p.value)
		}
	}
	// Compile after all names are known, since a feature may read one that is declared below it.
	for _, f := range all {
		l.compileFeature(f)
	}
}

func (l *loader) checkFeatureName(key *node) bool {
	switch _, isField := order.FieldNamed(key.text); {
	case isField && !slices.Contains(hideableFields, key.text):
		l.add(key.at, "the feature %.80q would hide the order's field of that name; rename it", key.text)
	case slices.Contains(keywords, key.text):
		l.add(key.at, "%q is a word of the expression language; rename the feature", key.text)
	case !featureName.MatchString(key.text) || len(key.text) > maxNameBytes:
		l.add(key.at, "the feature name %.80q must be up to %d letters, digits and underscores, and not start with a digit",
			key.text, maxNameBytes)
	default:
		return true
	}
	return false
}

func (l *loader) readFeature(f *feature, n *node) {
	keys := l.members(n, slices.Concat(windowKeys, []string{"expr", "signal"})...)
	if keys["signal"] != nil {
		l.readSignal(f, keys)
		return
	}
	f.expr = keys["expr"]
	if f.expr == nil {
		f.term.kind = order.Number
		l.set.windows = append(l.set.windows, l.readWindowed(n, keys))
		l.set.windowSlots = append(l.set.windowSlots, f.slot)
		return
	}
	for _, key := range windowKeys {
		if value := keys[key]; value != nil {
			l.add(value.at, "a feature with expr has no use for %s", key)
		}
	}
}

func (l *loader) compileFeature(f *feature) {
	if f.expr == nil {
		return
	}
	source := f.expr
	f.expr = nil
	l.compiling = append(l.compiling, f.name)
	e := l.expression(source, "expr")
	t := e.compile()
	l.compiling = l.compiling[:len(l.compiling)-1]
	f.term.kind, f.term.normalizer = t.kind, t.normalizer
	l.set.derived = append(l.set.derived, derivedSlot{f.slot, t.value, e.reads})
}

func (l *loader) readWindowed(n *node, keys map[string]*node) (w windows.Feature) {
	for _, key := range []string{"by", "window", "agg"} {
		if keys[key] == nil {
			l.add(n.at, "this feature needs %s; a feature has by, window and agg, or else expr", key)
		}
	}
	if by := keys["by"]; by != nil {
		w.By = l.entity(by)
	}
	if where := keys["where"]; where != nil {
		w.Where = l.filter(where)
	}
	w.GenuineAfter = l.set.GenuineAfter
	if window := keys["window"]; window != nil {
		w.Window = l.duration(window, "the window")
	}
	if previous := keys["previous"]; previous != nil {
		w.Previous = l.boolean(previous, "previous")
	}
	if skip := keys["skip_frauds"]; skip != nil {
		w.SkipFrauds = l.boolean(skip, "skip_frauds")
	}
	of, agg := keys["of"], keys["agg"]
	var isField, isAgg bool
	if of != nil {
		w.Of, isField = l.field(of, "of")
	}
	if agg == nil {
		return w
	}
	w.Agg, isAgg = windows.AggregateNamed(agg.text)
	switch {
	case !isAgg:
		l.unknown(agg.at, "aggregate", agg.text, windows.AggregateNames())
	case w.Agg.Input == windows.NoInput && of != nil:
		l.add(of.at, "%s has no use for of; to count different values, use distinct", agg.text)
	case w.Agg.Input != windows.NoInput && of == nil:
		l.add(agg.at, "%s needs of, the field that it reads", agg.text)
	case w.Agg.Input == windows.NumberInput && isField && !compatible(w.Of.Kind, order.Number):
		l.add(of.at, "%s needs a number, and %s is %s", agg.text, of.text, kindNames[w.Of.Kind])
	}
	return w
}

func (l *loader) boolean(n *node, key string) bool {
	if !strings.EqualFold(n.text, "true") && !strings.EqualFold(n.text, "false") {
		l.add(n.at, "%s must be true or false", key)
	}
	return strings.EqualFold(n.text, "true")
}

// entity reads by: one field or a list of them. It sorts them, since their order has no meaning.
func (l *loader) entity(by *node) (fields []order.Field) {
	items := []*node{by}
	if by.shape == list && len(by.items) > 0 {
		items = by.items
	}
	if len(items) > maxEntityFields {
		l.add(by.at, "by has more than the limit of %d fields", maxEntityFields)
		return nil
	}
	for _, item := range items {
		field, known := l.field(item, "by")
		if known && slices.ContainsFunc(fields, func(f order.Field) bool { return f.Name == field.Name }) {
			l.add(item.at, "by names %.80s twice", field.Name)
		}
		fields = append(fields, field)
	}
	slices.SortFunc(fields, func(a, b order.Field) int { return strings.Compare(a.Name, b.Name) })
	return fields
}

func (l *loader) field(n *node, key string) (order.Field, bool) {
	if !l.expect(n, scalar, key, "one field of the order, such as card or attributes.NAME") {
		return order.Field{}, false
	}
	field, ok := order.FieldNamed(n.text)
	if !ok {
		known := append(order.FieldNames(), "attributes.NAME")
		if _, name, dotted := strings.Cut(n.text, "."); dotted && name != "" {
			known[len(known)-1] = "attributes." + name
		}
		l.unknown(n.at, "field", n.text, known)
	}
	return field, ok
}

// duration reads a window's length, or genuine_after.
func (l *loader) duration(n *node, what string) time.Duration {
	d, err := ParseDuration(n.text)
	switch {
	case errors.Is(err, ErrDurationSyntax):
		l.add(n.at, "%s %.80q must be a number and a unit, such as 30s, 10m, 1h, 30d or 2w", what, n.text)
	case err != nil || d < time.Second || d > MaxWindow:
		l.add(n.at, "%s %.80s must be from 1s to %dd", what, n.text, MaxWindow/day)
	case d%time.Second != 0:
		l.add(n.at, "%s %.80s must be a whole number of seconds", what, n.text)
	default:
		return d
	}
	return 0
}
