package order

import (
	"maps"
	"net/netip"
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

// Field reads one value from an order.
type Field struct {
	Name string
	// Kind is the type of the value. It is Absent for an attribute, which may hold any.
	Kind Kind
	read func(Facts) Value
}

const attributePrefix = "attributes."

var fields = map[string]Field{
	"id":       textField(func(o *Order) string { return o.ID }),
	"customer": textField(func(o *Order) string { return canonicalCustomer(o.Customer) }),
	"product":  textField(func(o *Order) string { return o.Product }),
	"currency": textField(func(o *Order) string { return o.Currency }),
	"merchant": textField(func(o *Order) string { return o.Merchant }),
	"card":     textField(func(o *Order) string { return o.Card }),
	"email":    textField(func(o *Order) string { return canonicalEmail(o.Email) }),
	"ip":       textField(func(o *Order) string { return canonicalIP(o.IP) }),
	"device":   textField(func(o *Order) string { return o.Device }),
	"country":  textField(func(o *Order) string { return canonicalCountry(o.Country) }),
	"quantity": {Kind: Number, read: func(f Facts) Value { return NumberValue(Int(f.Quantity)) }},
	"amount":   {Kind: Number, read: func(f Facts) Value { return f.BaseAmount }},
	"price":    {Kind: Number, read: basePrice},
	"history":  {Kind: Bool, read: func(f Facts) Value { return BoolValue(f.History) }},

	"seconds_late": {Kind: Number, read: func(f Facts) Value { return f.SecondsLate() }},
}

// FieldNamed returns the field that a rules file means by name.
func FieldNamed(name string) (Field, bool) {
	field, ok := fields[name]
	if attribute, found := strings.CutPrefix(name, attributePrefix); found && attribute != "" {
		field, ok = Field{read: func(f Facts) Value { return readAttribute(f.Order, attribute) }}, true
	}
	field.Name = name
	return field, ok
}

// FieldNames lists the fields, without attributes.
func FieldNames() []string { return slices.Sorted(maps.Keys(fields)) }

// Read returns the field's value in its canonical spelling.
func (f Field) Read(facts Facts) Value { return f.read(facts) }

// Entity returns the text by which the field groups orders, or "" if the order has none.
func (f Field) Entity(facts Facts) string {
	if f.Name != "ip" || !strings.Contains(facts.IP, ":") {
		return f.read(facts).String()
	}
	addr, err := netip.ParseAddr(strings.TrimSpace(facts.IP))
	if err != nil || Host(addr).Is4() {
		return f.read(facts).String()
	}
	// One subscriber owns a whole /64 and can pick a new address for each order.
	return netip.PrefixFrom(addr, 64).Masked().String()
}

func textField(read func(*Order) string) Field {
	return Field{Kind: Text, read: func(f Facts) Value { return TextValue(strings.TrimSpace(read(f.Order))) }}
}

func readAttribute(o *Order, name string) Value {
	v := o.Attributes.Get(name)
	if v.Kind == Text {
		return TextValue(strings.TrimSpace(v.Text))
	}
	return v
}

func basePrice(f Facts) Value {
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
