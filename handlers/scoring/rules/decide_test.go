package rules

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/handlers/order"
)

const contractRules = `currency: USD
rates: {EUR: 1.08}
features:
  ip_orders_1h: {by: ip, window: 1h, agg: count}
  ip_cards_10m: {by: ip, window: 10m, agg: distinct, of: card}
  usual_amount: {by: customer, window: 30d, agg: mean, of: amount, previous: true}
  amount_ratio: {expr: amount / usual_amount}
rules:
  - {name: card-testing, when: ip_cards_10m > 5, action: decline, reason: Many cards from one address}
  - {name: unusual-amount, when: amount_ratio > 3, points: 60, reason: Far above this customer's usual amount}
thresholds: {review: 50, decline: 100}   # reached at or above
`

func mustParse(t require.TestingT, source string) *Set {
	set, err := Parse([]byte(source))
	require.NoError(t, err, source)
	return set
}

// orderWith returns Alice's order with the given JSON members.
func orderWith(t require.TestingT, members string) *order.Order {
	o, err := order.Validator{Currency: "USD"}.Parse([]byte(`{"customer":"Alice",`+members+`}`), time.Unix(1e9, 0))
	require.NoError(t, err)
	return o
}

func count(n int64) order.Value { return order.NumberValue(order.Int(n)) }

// windowed lays out values by feature name, and leaves the others absent.
func windowed(set *Set, byName map[string]int64) []order.Value {
	values := make([]order.Value, len(set.windowSlots))
	for i, slot := range set.windowSlots {
		if n, ok := byName[set.names[slot]]; ok {
			values[i] = count(n)
		}
	}
	return values
}

func TestDecisionExplainsItself(t *testing.T) {
	set := mustParse(t, strings.Replace(contractRules, "amount_ratio > 3,", "amount_ratio > 3 or ip_cards_10m > amount_ratio,", 1))
	d := set.Decide(set.Facts(orderWith(t, `"price":100,"currency":"eur"`)), []order.Value{count(2), {}, count(7)})
	assert.Equal(t, order.Review, d.Verdict)
	assert.EqualValues(t, 60, d.Score)
	assert.Equal(t, `{"ip_orders_1h":2,"usual_amount":7,"amount_ratio":15.428571}`, string(d.Features.AppendJSON(nil)))
	assert.JSONEq(t, `[{"rule":"unusual-amount","points":60,"reason":"Far above this customer's usual amount",
		"values":{"amount_ratio":15.428571,"ip_cards_10m":null}}]`, string(d.Reasons.AppendJSON(nil)))
}

func TestVerdicts(t *testing.T) {
	for _, c := range []struct {
		effects      string
		want, noRate order.Status
	}{
		{"points: 49", order.Confirmed, order.Review},
		{"points: 50", order.Review, order.Review},
		{"points: 50; points: 50", order.Declined, order.Declined},
		{"points: 100; points: -1", order.Review, order.Review},
		{"points: 500; action: review", order.Declined, order.Declined},
		{"points: 1; action: review", order.Review, order.Review},
		{"action: review; action: decline", order.Declined, order.Declined},
		{"action: decline; action: allow; points: 500", order.Confirmed, order.Review},
	} {
		source := "thresholds: {review: 50, decline: 100}\nrules:\n"
		for i, effect := range strings.Split(c.effects, ";") {
			source += fmt.Sprintf("- {name: r%d, when: true, %s}\n", i, effect)
		}
		set := mustParse(t, source)
		assert.Equal(t, c.want, set.Decide(set.Facts(orderWith(t, `"price":1`)), nil).Verdict, c.effects)
		d := set.Decide(set.Facts(orderWith(t, `"price":1,"currency":"SEK"`)), nil)
		assert.Equal(t, c.noRate, d.Verdict, c.effects)
		assert.Equal(t, NoRate, d.Reasons[len(d.Reasons)-1].Rule)
		assert.Contains(t, d.Reasons[len(d.Reasons)-1].Reason, "SEK")
	}
}

func TestFactsConvertExactly(t *testing.T) {
	set := mustParse(t, "rates: {eur: 1.08, JPY: 0.00666666666, NOK: 0.1}")
	for members, want := range map[string]string{
		`"price":0.1,"quantity":3`:                 "0.3",
		`"price":89.99,"currency":"EUR"`:           "97.1892",
		`"price":100,"currency":"JPY"`:             "0.666667",
		`"price":999999999999.99,"currency":"NOK"`: "99999999999.999",
		`"price":1,"currency":"GBP"`:               "",
	} {
		assert.Equal(t, want, set.Facts(orderWith(t, members)).BaseAmount.String(), members)
	}
}

func TestDecisionsShareNothing(t *testing.T) {
	set := mustParse(t, contractRules)
	facts := set.Facts(orderWith(t, `"price":1`))
	decisions := make([]order.Decision, 200)
	var group sync.WaitGroup
	for i := range decisions {
		group.Go(func() { decisions[i] = set.Decide(facts, []order.Value{{}, count(int64(i + 6)), {}}) })
	}
	group.Wait()
	for i, d := range decisions {
		_ = append(d.Features, order.Named{Name: "added"})
		assert.Equal(t, order.Values{{Name: "ip_cards_10m", Value: count(int64(i + 6))}}, d.Reasons[0].Values)
	}
}

func BenchmarkDecide(b *testing.B) {
	large := "features:\n"
	for i := range 30 {
		large += fmt.Sprintf("  f%d: {by: ip, window: %dh, agg: count}\n", i, i+1)
	}
	large += "rules:\n"
	for i := range 100 {
		large += fmt.Sprintf("- {name: r%d, when: f%d > %d and amount > 10 or f%d / 2 > 50, points: 1}\n", i, i%30, i, (i+7)%30)
	}
	for _, c := range []struct {
		name, source string
		each         int64
	}{{"builtin/quiet", builtin, 1}, {"builtin/attack", builtin, 25}, {"100-rules", large, 3}} {
		b.Run(c.name, func(b *testing.B) {
			set := mustParse(b, c.source)
			o := orderWith(b, `"price":89.99,"ip":"198.18.0.1"`)
			values := make([]order.Value, len(set.Windows()))
			for i := range values {
				values[i] = count(c.each)
			}
			b.ReportAllocs()
			for b.Loop() {
				set.Decide(set.Facts(o), values)
			}
		})
	}
}

func TestAnExplanationIsBoundedForAnyRulesFile(t *testing.T) {
	var names []string
	attributes := order.Values{}
	for i := range 60 {
		names = append(names, fmt.Sprintf("missing(attributes.a%d)", i))
		attributes = append(attributes, order.Named{Name: fmt.Sprint("a", i), Value: order.TextValue(strings.Repeat("\x01", 150))})
	}
	source := "rules:\n- {name: first, points: 1, when: &all not (" + strings.Join(names, " or ") + ")}\n"
	for i := range 499 {
		source += fmt.Sprintf("- {name: r%d, points: 1, when: *all}\n", i)
	}
	set := mustParse(t, source)
	o := orderWith(t, `"price":1`)
	o.Attributes = attributes
	d := set.Decide(set.Facts(o), nil)
	assert.EqualValues(t, 500, d.Score)
	assert.Len(t, d.Reasons, 500)
	assert.Len(t, d.Reasons[0].Values, 60)
	assert.Less(t, len(d.Reasons.AppendJSON(nil)), 400_000)
}

func TestAFeatureHidesAFieldThatCameLater(t *testing.T) {
	set := mustParse(t, "features: {seconds_late: {expr: amount * 2}}\nrules: [{name: r, when: seconds_late == 6, points: 7}]")
	assert.EqualValues(t, 7, set.Decide(set.Facts(orderWith(t, `"price":3`)), nil).Score)
}

func TestARuleKnowsItsSignals(t *testing.T) {
	set := mustParse(t, `
features: {twice: {expr: once * 2}, once: {expr: raw + 1}, raw: {signal: vendor}, other: {signal: unread}}
rules: [{name: far, when: twice > 1, points: 1}, {name: plain, when: amount > 1, points: 1}]`)
	assert.Equal(t, []string{"vendor"}, set.SignalsOf("far"))
	assert.Empty(t, set.SignalsOf("plain"))
}
