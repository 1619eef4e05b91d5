package rules

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"sluice/handlers/order"
)

// spelling is the one form in which some text reaches rules. What it is
// compared with is put in that form too, so that country == "us" holds.
type spelling struct {
	of func(string) string
	// cased is set for customer, which has its letter case unless it is an e-mail address.
	cased bool
}

var spellings = map[string]*spelling{
	"customer": {of: asField("customer"), cased: true},
	"email":    {of: asField("email")},
	"ip":       {of: asField("ip")},
	"country":  {of: asField("country")},
	"currency": {of: strings.ToUpper},
	"status":   {of: strings.ToLower},
	"verdict":  {of: strings.ToLower},
	"outcome":  {of: strings.ToLower},
}

// spellingOf returns nil for a field that reaches rules as it was sent.
func spellingOf(field order.Field, cards order.CardKey) *spelling {
	if len(cards) == 0 || !field.HoldsCard() {
		return spellings[field.Name]
	}
	return &spelling{cased: true, of: func(text string) string { return cmp.Or(cards.Fingerprint(text), text) }}
}

// asField spells text as the field would if an order held it.
func asField(name string) func(string) string {
	field, _ := order.FieldNamed(name)
	return func(text string) string {
		return field.Read(order.Facts{Order: &order.Order{Customer: text, Email: text, IP: text, Country: text}}).Text
	}
}

// apply respells a term that has no spelling of its own. A nil spelling changes nothing.
func (sp *spelling) apply(t term) term {
	if sp == nil || t.spelling != nil {
		return t
	}
	return mapText(t, sp.of)
}

// ignoresCase reports whether a search for part should disregard letter case.
func (sp *spelling) ignoresCase(part string) bool {
	return sp != nil && (!sp.cased || strings.Contains(part, "@"))
}

// checkPossible refuses text that the field can never equal.
func (e *expression) checkPossible(field term, v order.Value, n ast.Node) {
	if !field.inSlot || field.slot < e.set.features || v.Kind != order.Text {
		return
	}
	switch name := e.set.names[field.slot]; {
	case strings.TrimSpace(v.Text) == "":
		e.fail(n, "blank text counts as absent; use missing(%.80s)", name)
	case name == "currency" && !isCurrency(strings.ToUpper(v.Text)):
		e.fail(n, "%.80q is not an ISO 4217 code such as USD", v.Text)
	case choices[name] != nil && !slices.Contains(choices[name], strings.ToLower(v.Text)):
		e.unknown(e.at(n), name, v.Text, choices[name])
	case name == "ip":
		if _, err := netip.ParseAddr(v.Text); err != nil {
			e.fail(n, "%.80q is not one IP address; for a range, use startsWith", v.Text)
		}
	}
}
