package order

import (
	"cmp"
	"slices"
	"strings"
)

// fields declares each field that a caller can send, in the order of an order's JSON. Parsing, encoding, the hash,
// rules, windows, the orders table, search, lists, erasure, the importer and the console all read this table.
//
// To add a text field or an entity, add a string to Order, a row after the last text field here, and a migration
// that adds a nullable text column of the same name. Never reorder the rows: stored hashes depend on their order.
var fields = []*FieldSpec{
	{
		Name: "id", text: func(o *Order) *string { return &o.ID }, validate: validateID,
		NotNull: true, KeptOnErasure: true, hash: notHashed,
		Doc: "Your id for this payment attempt. Sending it again returns the first order.",
	},
	{
		Name: "customer", text: func(o *Order) *string { return &o.Customer }, canonical: canonicalCustomer,
		NotNull: true, Index: 3, Listable: true, LinksOrders: true, hash: hashedByPosition,
		Doc: "Your id for the shopper; for a guest, the e-mail address.",
	},
	{Name: "product", text: func(o *Order) *string { return &o.Product }, hash: hashedByPosition},
	{Name: "quantity", parse: parseQuantity, encode: encodeQuantity, kind: Number, read: readQuantity},
	{Name: "price", parse: parsePrice, encode: encodePrice, kind: Number, read: readBasePrice},
	{
		Name: "currency", text: func(o *Order) *string { return &o.Currency },
		NotNull: true, KeptOnErasure: true, hash: hashedByPosition,
		Doc: "ISO 4217. The rules' currency, unless given.", Example: "USD",
	},
	{Name: "merchant", text: func(o *Order) *string { return &o.Merchant }, Index: 6, hash: hashedByPosition},
	{
		Name: "card", text: func(o *Order) *string { return &o.Card },
		Index: 1, Listable: true, LinksOrders: true, hash: hashedByPosition,
		Doc: "A token or fingerprint. A full number is replaced by a fingerprint.",
	},
	{
		Name: "email", label: "e-mail", text: func(o *Order) *string { return &o.Email }, canonical: canonicalEmail,
		Index: 2, Listable: true, hash: hashedByPosition,
	},
	{
		Name: "ip", label: "IP address", text: func(o *Order) *string { return &o.IP },
		validate: validateIP, canonical: canonicalIP, entity: ipEntity,
		Index: 5, Listable: true, LinksOrders: true, hash: hashedByPosition,
		Doc: "The shopper's IPv4 or IPv6 address. An IPv6 address matches its whole /64.", Example: "203.0.113.7",
	},
	{
		Name: "device", text: func(o *Order) *string { return &o.Device },
		Index: 4, Listable: true, LinksOrders: true, hash: hashedByPosition,
	},
	{Name: "country", text: func(o *Order) *string { return &o.Country }, canonical: canonicalCountry, hash: hashedByPosition},
	{Name: "attributes", parse: parseAttributes, encode: encodeAttributes},
	{Name: "history", parse: parseHistory, encode: encodeHistory, kind: Bool, read: readHistory},
	{Name: "created_at", parse: parseCreatedAt, encode: encodeCreatedAt},
}

// FieldSpec is one row of the table of fields. A text field needs only Name and text: it is then optional, personal
// data, readable by rules, and stored but not indexed.
type FieldSpec struct {
	// Name is the field's name in JSON, in rules, in imported files, in GET /orders and in the orders table.
	Name string
	// Doc and Example describe a text field in /openapi.json.
	Doc, Example string
	// Index makes the field an entity by which orders can be searched. It is the field's number in the entity index,
	// and is stored: take the next free one. A query by several entities uses the one with the lowest number.
	Index int
	// Listable lets the field's values be allowed and blocked.
	Listable bool
	// LinksOrders has the console show orders that share a value as related. It needs an Index.
	LinksOrders bool
	// NotNull fields are written to JSON and to the orders table even when empty.
	NotNull bool
	// KeptOnErasure fields are not personal data.
	KeptOnErasure bool

	// label names the field for people, where Name will not do.
	label string

	// text returns where Order holds a text field. It is nil for any other field.
	text func(*Order) *string
	// validate checks text that is not blank, and returns what the order is to hold. Without it, any text is valid.
	validate func(string) (string, error)
	// canonical returns the spelling that rules see. Entities are stored, so a change needs a rewrite in package upgrade.
	canonical func(string) string
	// entity replaces canonical for grouping orders, where several canonical values are one entity.
	entity func(string) string
	// hash says how a text field enters Order.Hash.
	hash hashMode

	// A field that is not text parses and encodes itself. encode appends a comma and the member, or nothing.
	parse  func(*Order, Raw) error
	encode func(*Order, []byte) []byte
	// read gives such a field to rules, as a value of this kind. Without it, rules cannot name the field.
	read func(Facts) Value
	kind Kind
}

type hashMode uint8

const (
	// hashedIfSet adds the name and the value, and nothing for an empty field. A new field so changes no stored hash.
	hashedIfSet hashMode = iota
	// hashedByPosition adds the value even if it is empty. It is only for the fields of the first release.
	hashedByPosition
	notHashed
)

// Subsets of the table, in its order. Callers must not change them.
var (
	// TextFields are the fields that Order holds as strings.
	TextFields = fieldsWhere(func(f *FieldSpec) bool { return f.text != nil })
	// PersonalFields are the text fields that an erasure empties.
	PersonalFields = fieldsWhere(func(f *FieldSpec) bool { return f.text != nil && !f.KeptOnErasure })
	// EntityFields are the fields by which orders can be searched.
	EntityFields = fieldsWhere(func(f *FieldSpec) bool { return f.Index > 0 })
	// LinkingFields are the entities by which orders are shown as related.
	LinkingFields = fieldsWhere(func(f *FieldSpec) bool { return f.LinksOrders })
	// ListableFields are the fields that lists take.
	ListableFields = fieldsWhere(func(f *FieldSpec) bool { return f.Listable })

	// freeTextFields are those in which a caller can write anything, a card number too.
	freeTextFields = fieldsWhere(func(f *FieldSpec) bool { return f.text != nil && !f.KeptOnErasure && f.validate == nil })
)

func fieldsWhere(keep func(*FieldSpec) bool) []*FieldSpec {
	return slices.DeleteFunc(slices.Clone(fields), func(f *FieldSpec) bool { return !keep(f) })
}

// fieldIndex returns the field's position in the table, or -1.
func fieldIndex(name string) int {
	return slices.IndexFunc(fields, func(f *FieldSpec) bool { return f.Name == name })
}

// TextField returns the text field with this name, or nil.
func TextField(name string) *FieldSpec {
	i := fieldIndex(name)
	if i < 0 || fields[i].text == nil {
		return nil
	}
	return fields[i]
}

// NamesOf returns the fields' names.
func NamesOf(specs []*FieldSpec) []string {
	names := make([]string, len(specs))
	for i, f := range specs {
		names[i] = f.Name
	}
	return names
}

// Label names the field in a sentence.
func (f *FieldSpec) Label() string { return cmp.Or(f.label, f.Name) }

// Get returns a text field as it was sent.
func (f *FieldSpec) Get(o *Order) string { return *f.text(o) }

// Set sets a text field, without validating it.
func (f *FieldSpec) Set(o *Order, text string) { *f.text(o) = text }

// HasCanonical reports whether Canonical does more than trim spaces.
func (f *FieldSpec) HasCanonical() bool { return f.canonical != nil }

// Canonical spells a value of the field as rules see it.
func (f *FieldSpec) Canonical(text string) string {
	if f.canonical != nil {
		text = f.canonical(text)
	}
	return strings.TrimSpace(text)
}

// Entity spells a value of the field as windows, search and lists group by it. It is "" for no entity.
func (f *FieldSpec) Entity(text string) string {
	if f.entity != nil {
		return f.entity(text)
	}
	return f.Canonical(text)
}
