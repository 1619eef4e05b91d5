package console

import (
	"net/url"
	"slices"
	"strings"

	"sluice/handlers/order"
	"sluice/handlers/scoring/lists"
)

// entity is a value of a field by which orders can be found.
type entity struct{ Field, Value string }

// entitiesOf returns those of the fields that the order has, as it spells them.
func entitiesOf(o *order.Scored, fields ...*order.FieldSpec) (all []entity) {
	for _, f := range fields {
		if value := f.Get(&o.Order); value != "" {
			all = append(all, entity{f.Name, value})
		}
	}
	return all
}

// Name is the field in words.
func (e entity) Name() string {
	if f := order.TextField(e.Field); f != nil {
		return f.Label()
	}
	return e.Field
}

// URL lists its orders.
func (e entity) URL() string { return withQuery("/console/orders", url.Values{e.Field: {e.Value}}) }

// Listable reports whether it can be allowed or blocked.
func (e entity) Listable() bool { return slices.Contains(lists.Fields, e.Field) }

// searchable says what the search box takes, as in "order id, customer or card".
func searchable() string {
	labels := []string{"order id"}
	for _, f := range order.EntityFields {
		labels = append(labels, f.Label())
	}
	last := len(labels) - 1
	return strings.Join(labels[:last], ", ") + " or " + labels[last]
}
