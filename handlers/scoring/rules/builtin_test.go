package rules

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"sluice/handlers/order"
)

func TestBuiltinRules(t *testing.T) {
	set := mustParse(t, string(Builtin()))
	assert.ElementsMatch(t, []string{"ip", "card", "customer", "device", "customer+device"}, set.Summary().Entities)

	type seen = map[string]int64
	const public = `,"ip":"198.18.0.1"`
	for _, c := range []struct {
		name, order string
		seen        seen
		want        order.Status
	}{
		{"a first order", `"price":89.99`, seen{"customer_orders_1h": 1}, order.Confirmed},
		{"the same order ten times", `"price":89.99`, seen{"customer_orders_1h": 10, "card_orders_1h": 10, "usual_amount": 90}, order.Confirmed},
		{"a proxy", `"price":1,"ip":"10.0.0.7"`, seen{"ip_orders_1h": 9000, "ip_cards_10m": 900}, order.Confirmed},
		{"an office", `"price":40` + public, seen{"ip_orders_1h": 70, "ip_cards_10m": 9}, order.Confirmed},
		{"a family", `"price":40`, seen{"device_customers_24h": 4, "device_cards_1h": 3, "card_customers_7d": 3}, order.Confirmed},
		{"a treat", `"price":300,"device":"d"`, seen{"usual_amount": 50, "any_device_age": 60, "device_age": 60}, order.Confirmed},
		{"a new phone", `"price":60,"device":"d"`, seen{"usual_amount": 50, "any_device_age": 60}, order.Confirmed},
		{"card testing", `"price":1` + public, seen{"ip_cards_10m": 6}, order.Declined},
		{"card testing at full price", `"price":40` + public, seen{"ip_cards_10m": 10}, order.Review},
		{"card testing through proxies", `"price":1`, seen{"device_cards_1h": 7}, order.Declined},
		{"a flood", `"price":40`, seen{"customer_orders_1h": 21}, order.Review},
		{"many accounts on a device", `"price":40`, seen{"device_customers_24h": 5}, order.Review},
		{"a card on many accounts", `"price":40`, seen{"card_customers_7d": 4}, order.Review},
		{"an extreme amount", `"price":900`, seen{"usual_amount": 50}, order.Review},
		{"a takeover", `"price":300,"device":"d"`, seen{"usual_amount": 50, "any_device_age": 60}, order.Review},
		{"a greedy takeover", `"price":900,"device":"d"`, seen{"usual_amount": 50, "any_device_age": 60}, order.Declined},
	} {
		assert.Equal(t, c.want, set.Decide(set.Facts(orderWith(t, c.order)), windowed(set, c.seen)).Verdict, c.name)
	}
}
