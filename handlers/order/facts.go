package order

import (
	"maps"
	"slices"
	"strings"
)

// Facts is an order as rules and windows see it.
type Facts struct {
	*Order
	// BaseAmount is the amount in the rules' currency, and absent without a rate.
	BaseAmount Value
	// Lifecycle is nil until the order has its verdict.
	Lifecycle *Lifecycle
}

// Field is a value of an order that a rules file can name: a row of the table of fields, a computed value or an attribute.
type Field struct {
	Name string
	// Kind is the type of the value. It is Absent for an attribute, which may hold any.
	Kind Kind

	// Exactly one of these is set.
	text *FieldSpec
	read func(Facts) Value
}

const attributePrefix = "attributes."

// ruleFields has the table's fields that rules can read, and the values that are computed from an order.
var ruleFields = func() map[string]Field {
	all := map[string]Field{
		"amount":       {Kind: Number, read: func(f Facts) Value { return f.BaseAmount }},
		"seconds_late": {Kind: Number, read: func(f Facts) Value { return f.SecondsLate() }},
	}
	for _, f := range fields {
		switch {
		case f.text != nil:
			all[f.Name] = Field{Kind: Text, text: f}
		case f.read != nil:
			all[f.Name] = Field{Kind: f.kind, read: f.read}
		}
	}
	return all
}()

// FieldNamed returns the field that a rules file means by name.
func FieldNamed(name string) (Field, bool) {
	if attribute, found := strings.CutPrefix(name, attributePrefix); found && attribute != "" {
		return Field{Name: name, read: func(f Facts) Value { return readAttribute(f.Order, attribute) }}, true
	}
	field, ok := ruleFields[name]
	field.Name = name
	return field, ok
}

// FieldNames lists the fields that rules can read, without attributes.
func FieldNames() []string { return slices.Sorted(maps.Keys(ruleFields)) }

// Read returns the field's value in its canonical spelling.
func (f Field) Read(facts Facts) Value {
	if f.text != nil {
		return TextValue(f.text.Canonical(f.text.Get(facts.Order)))
	}
	return f.read(facts)
}

// Entity returns the text by which the field groups orders, or "" if the order has none.
func (f Field) Entity(facts Facts) string {
	if f.text != nil {
		return f.text.Entity(f.text.Get(facts.Order))
	}
	return f.read(facts).String()
}

func readAttribute(o *Order, name string) Value {
	v := o.Attributes.Get(name)
	if v.Kind == Text {
		return TextValue(strings.TrimSpace(v.Text))
	}
	return v
}

func readQuantity(f Facts) Value { return NumberValue(Int(f.Quantity)) }

func readHistory(f Facts) Value { return BoolValue(f.History) }

// readBasePrice returns the price in the rules' currency.
func readBasePrice(f Facts) Value {
	price, err := f.BaseAmount.Number.Div64(uint64(f.Quantity))
	if f.BaseAmount.Kind == Absent || err != nil {
		return Value{}
	}
	return NumberValue(Decimal{price})
}

func canonicalCountry(country string) string {
	country = strings.TrimSpace(country)
	if len(country) <= 3 {
		return strings.ToUpper(country)
	}
	return country
}
