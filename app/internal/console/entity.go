package console

import (
	"net/url"
	"slices"

	"sluice/handlers/order"
	"sluice/handlers/scoring/lists"
)

// entity is a value of a field by which orders can be found.
type entity struct{ Field, Value string }

var (
	entityFields = []string{"customer", "email", "card", "device", "ip", "merchant"}
	fieldNames   = map[string]string{"email": "e-mail", "ip": "IP address"}
)

// entitiesOf returns those of the fields that the order has, as it spells them.
func entitiesOf(o *order.Scored, fields ...string) (all []entity) {
	values := map[string]string{"customer": o.Customer, "email": o.Email, "card": o.Card, "device": o.Device, "ip": o.IP, "merchant": o.Merchant}
	for _, field := range fields {
		if values[field] != "" {
			all = append(all, entity{field, values[field]})
		}
	}
	return all
}

// Name is the field in words.
func (e entity) Name() string {
	if name, ok := fieldNames[e.Field]; ok {
		return name
	}
	return e.Field
}

// URL lists its orders.
func (e entity) URL() string { return withQuery("/console/orders", url.Values{e.Field: {e.Value}}) }

// Listable reports whether it can be allowed or blocked.
func (e entity) Listable() bool { return slices.Contains(lists.Fields, e.Field) }
