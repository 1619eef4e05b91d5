//go:build real

package upgrade

import (
	"cmp"

	json "github.com/go-json-experiment/json/v1"
)

// entity is a value that the release stores in one order, and then blocks.
type entity struct {
	field, value string
	same         string // another spelling of it
	needsCardKey bool
}

var entities = []entity{
	{field: "customer", value: "c-1042"},
	{field: "customer", value: "Zoë 李 <b>"},
	{field: "customer", value: "4012888888881881"}, // a customer number that passes Luhn
	{field: "customer", value: "Guest+tag@Example.com", same: "guest@example.com"},
	{field: "customer", value: "gue\u200bst2@example.com.", same: "guest2@example.com"},
	{field: "email", value: "A.Lice+shop@GoogleMail.com", same: "alice@gmail.com"},
	{field: "email", value: "jose\u0301@example.com", same: "jos\u00e9@example.com"},
	{field: "email", value: "zero\u200bwidth@example.com", same: "zerowidth@example.com"},
	{field: "email", value: "ｗｉｄｅ@example.com", same: "wide@example.com"},
	{field: "email", value: "dot@example.com.", same: "dot@example.com"},
	{field: "email", value: `"quoted"@example.com`, same: "quoted@example.com"},
	{field: "email", value: "puny@xn--bcher-kva.example", same: "puny@bücher.example"},
	{field: "email", value: "unicode@bücher.example", same: "unicode@xn--bcher-kva.example"},
	{field: "ip", value: "203.0.113.7"},
	{field: "ip", value: "::ffff:203.0.113.8", same: "203.0.113.8"},
	{field: "ip", value: "2001:DB8:0:1::7", same: "2001:db8:0:1::8"},
	{field: "ip", value: "64:ff9b::203.0.113.9", same: "203.0.113.9"},
	{field: "device", value: "Device 1"},
	{field: "card", value: "tok_visa"},
	{field: "card", value: "434505******9116"},
	{field: "card", value: "9400123456789013"}, // numeric tokens, which fail Luhn
	{field: "card", value: "4111111111111112"},
	{field: "card", value: "4111 1111 1111 1111", same: "4111111111111111", needsCardKey: true},
	{field: "card", value: "5555.5555.5555.4444", same: "5555555555554444", needsCardKey: true}, // the first release took it for a token
}

func (e entity) spellings() []string { return []string{e.value, cmp.Or(e.same, e.value)} }

// orderWith returns a small order that shares nothing but one value with any other.
func orderWith(id, field, value string) string {
	members := map[string]string{"id": id, "customer": "buyer-" + id, "price": "10"}
	members[field] = value
	return toJSON(members)
}

func toJSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}
