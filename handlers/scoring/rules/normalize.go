package rules

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"sluice/handlers/order"
)

// normalizer converts text to the canonical form in which rules see a field. Text that
// the field is compared with is converted too, so that country == "us" holds.
type normalizer struct {
	normalize func(string) string
	// caseSensitive is set for a field that keeps its letter case unless it is an e-mail address.
	caseSensitive bool
}

var normalizers = func() map[string]*normalizer {
	all := map[string]*normalizer{
		"currency": {normalize: strings.ToUpper},
		"status":   {normalize: strings.ToLower},
		"verdict":  {normalize: strings.ToLower},
		"outcome":  {normalize: strings.ToLower},
	}
	for _, f := range order.TextFields {
		if f.HasCanonical() {
			all[f.Name] = &normalizer{normalize: f.Canonical, caseSensitive: f.Name == "customer"}
		}
	}
	return all
}()

// normalizerOf returns nil for a field that rules see as it was sent.
func normalizerOf(field order.Field, cards order.CardKey) *normalizer {
	if len(cards) == 0 || !field.HoldsCard() {
		return normalizers[field.Name]
	}
	return &normalizer{caseSensitive: true, normalize: func(text string) string { return cmp.Or(cards.Fingerprint(text), text) }}
}

// apply normalizes a term that has no normalizer of its own. A nil normalizer changes nothing.
func (norm *normalizer) apply(t term) term {
	if norm == nil || t.normalizer != nil {
		return t
	}
	return mapText(t, norm.normalize)
}

// ignoresCase reports whether a search for part should disregard letter case.
func (norm *normalizer) ignoresCase(part string) bool {
	return norm != nil && (!norm.caseSensitive || strings.Contains(part, "@"))
}

// checkPossible reports a comparison of a field with text that it can never equal.
func (e *expression) checkPossible(field term, v order.Value, n ast.Node) {
	if !field.inSlot || field.slot < e.set.features || v.Kind != order.Text {
		return
	}
	switch name := e.set.names[field.slot]; {
	case strings.TrimSpace(v.Text) == "":
		e.fail(n, "blank text counts as absent; use missing(%.80s)", name)
	case name == "currency" && !isCurrency(strings.ToUpper(v.Text)):
		e.fail(n, "%.80q is not an ISO 4217 code such as USD", v.Text)
	case allowedValues[name] != nil && !slices.Contains(allowedValues[name], strings.ToLower(v.Text)):
		e.unknown(e.at(n), name, v.Text, allowedValues[name])
	case name == "ip":
		if _, err := netip.ParseAddr(v.Text); err != nil {
			e.fail(n, "%.80q is not one IP address; for a range, use startsWith", v.Text)
		}
	}
}
