package simulator

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"sluice/handlers/order"
)

func stepping(step time.Duration) func() time.Time {
	now := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	return func() time.Time {
		now = now.Add(step)
		return now
	}
}

func TestOrdersAreValidCompleteAndRepeatable(t *testing.T) {
	ipv4, ipv6 := netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("2001:db8::/32")
	rapid.Check(t, func(t *rapid.T) {
		config := Config{
			Seed:     rapid.Uint64().Draw(t, "seed"),
			Run:      rapid.StringMatching(`[a-z0-9]{0,8}`).Draw(t, "run"),
			Shoppers: rapid.IntRange(0, 50).Draw(t, "shoppers"),
			Currency: rapid.SampledFrom([]string{"", "USD", "JPY"}).Draw(t, "currency"),
		}
		step := rapid.SampledFrom([]time.Duration{0, time.Second, time.Hour}).Draw(t, "step")
		config.Clock = stepping(step)
		first := NewGenerator(config)
		config.Clock = stepping(step)
		second := NewGenerator(config)

		kinds, last := map[Kind]bool{}, map[string]time.Time{}
		for range 100 {
			s := first.Next()
			require.Equal(t, s, second.Next())
			o, err := order.Validator{Currency: "JPY"}.Parse(s.JSON(), time.Now())
			require.NoError(t, err)
			require.NotContains(t, []string{o.ID, o.Product, o.Merchant, o.Card, o.Email, o.Device, o.Country}, "")
			ip := netip.MustParseAddr(o.IP)
			require.True(t, ipv4.Contains(ip) || ipv6.Contains(ip), ip)

			before, known := last[o.Customer]
			require.False(t, o.CreatedAt.Before(before), "a customer's orders come oldest first")
			require.True(t, known || s.Kind != AccountTakeover, "a victim has earlier orders")
			kinds[s.Kind], last[o.Customer] = true, o.CreatedAt
		}
		require.Len(t, kinds, 3)
	})
}

func TestBuiltinRulesTellKindsApartAtAnySpeed(t *testing.T) {
	for _, step := range []time.Duration{0, time.Millisecond, 10 * time.Second} {
		g, s, counts := NewGenerator(Config{Seed: 1, Shoppers: 2000, Currency: "USD", Clock: stepping(step)}), newShop(t), newTally(1, "")
		for range 20_000 {
			sample := g.Next()
			counts.add(&sample, s.score(&sample.Order))
		}
		stopped := func(k Outcome) float64 { return float64(k.Review+k.Declined) / float64(k.Orders) }
		t.Log(step, counts.History, stopped(counts.Kinds[0]), stopped(counts.Kinds[1]), stopped(counts.Kinds[2]))
		assert.Less(t, stopped(counts.Kinds[0]), 0.01, "ordinary, step %s", step)
		assert.Greater(t, stopped(counts.Kinds[1]), 0.7, "card testing, step %s", step)
		assert.Greater(t, stopped(counts.Kinds[2]), 0.7, "takeover, step %s", step)
		assert.Less(t, len(g.ready)+len(g.attempts), 40)
	}
}

func TestRegularsReturnOnceRested(t *testing.T) {
	g := NewGenerator(Config{Shoppers: 100, Clock: stepping(time.Hour)})
	customers := map[string]bool{}
	for range 2000 {
		if s := g.Next(); s.Kind == Ordinary {
			customers[s.Order.Customer] = true
		}
	}
	assert.Less(t, len(customers), 300)
}
