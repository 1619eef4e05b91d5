package train

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/backtest"
	"sluice/handlers/order"
	"sluice/handlers/scoring/rules"
)

const source = `# Our shop.
rates: {EUR: 1.123456789012345}
features:
  age: {expr: attributes.age} # of the account
  noise: {expr: attributes.noise}
  abroad: {expr: country != "US"}
  place: {expr: country}
rules:
  - {name: guess, when: amount > 50, points: 10, reason: &why A guess}
  - {name: amount-1, when: amount > 5000, action: review, points: 7, reason: *why}
  - {name: watch, when: noise > 5, points: 99, shadow: true}
`

// shop has frauds in the top 0.5% of amounts, and some among orders abroad or without an age.
func shop(t *testing.T, source string, seed uint64, count int) backtest.Plan {
	set, err := rules.Parse([]byte(source))
	require.NoError(t, err)
	return backtest.Plan{Rules: set, Source: func(_ context.Context, _, _ time.Time, visit func(backtest.Past) error) (err error) {
		random := rand.New(rand.NewPCG(seed, 1))
		number := func(name string) order.Named {
			return order.Named{Name: name, Value: order.NumberValue(order.Int(random.Int64N(1000) - 500))}
		}
		for i := 0; i < count && err == nil; i++ {
			amount, risk := random.Int64N(1000), 0.001
			o := &order.Order{ID: fmt.Sprint(i), Quantity: 1, Price: order.Int(amount), Currency: "USD", Country: "US",
				CreatedAt: time.Unix(int64(i), 0).UTC()}
			o.Attributes = order.Values{number("noise"), number("age")}
			switch kind := random.IntN(100); {
			case amount >= 995:
				risk = 1
			case kind == 0:
				o.Attributes, risk = o.Attributes[:1], 0.5
			case kind < 5:
				o.Country, risk = "FR", 0.1
			}
			p := backtest.Past{Hashed: o.Hashed(), Labels: []order.Label{{Fraud: random.Float64() < risk}}}
			if amount < 100 {
				p.Labels = nil
			}
			err = visit(p)
		}
		return err
	}}
}

func TestLearnsWhatWasPlantedAndWritesRulesThatDoAsSaid(t *testing.T) {
	trained, err := Train(t.Context(), shop(t, source, 1, 20_000), []byte(source), 0.02)
	require.NoError(t, err)
	var conditions []string
	for _, bin := range trained.Bins {
		conditions = append(conditions, bin.When)
	}
	assert.Subset(t, conditions, []string{"amount >= 995", "missing(age)", "abroad == true"})
	assert.Equal(t, []string{"noise", "place"}, trained.Unused)
	assert.Equal(t, []string{"guess", "amount-1"}, trained.Replaced)
	for _, kept := range []string{
		"# Our shop.", "1.123456789012345", "# of the account", "action: review, points: 0, reason: A guess", "points: 99, shadow: true",
	} {
		assert.Contains(t, trained.Source, kept)
	}

	e, err := shop(t, trained.Source, 1, 20_000).Evaluate(t.Context(), nil)
	require.NoError(t, err)
	assert.Equal(t, e.All.Counts,
		backtest.Counts{Orders: 20_000, Fraud: int64(trained.Fraud), Genuine: int64(trained.Genuine), Unknown: int64(trained.Unknown)})
	assert.NotZero(t, trained.Unknown)
	for i, bin := range trained.Bins {
		hits := e.Rules[2+i].Hits
		assert.EqualValues(t, bin.Orders, hits.Fraud+hits.Genuine, bin.When)
	}
	assert.Equal(t, trained.Thresholds.ReviewRate, float64(e.Review.Orders)/20_000)
	assert.InDelta(t, 0.0125, trained.Thresholds.ReviewRate, 0.0075)

	unseen, err := shop(t, trained.Source, 2, 20_000).Evaluate(t.Context(), nil)
	require.NoError(t, err)
	assert.Greater(t, *unseen.AveragePrecision, 0.55)
	assert.Greater(t, *unseen.Declined.Precision, 0.9)

	again, err := Train(t.Context(), shop(t, source, 1, 20_000), []byte(source), 0.02)
	require.NoError(t, err)
	assert.Equal(t, trained.Source, again.Source)
	again, err = Train(t.Context(), shop(t, trained.Source, 1, 20_000), []byte(trained.Source), 0.02)
	require.NoError(t, err)
	assert.Equal(t, trained.Source, again.Source, "training a trained file piles nothing up")
}

func TestRewritesAnyRulesFile(t *testing.T) {
	handbook, err := os.ReadFile("../../../docs/examples/handbook.yaml")
	require.NoError(t, err)
	for _, source := range []string{
		string(handbook), string(rules.Builtin()), "{}", "rules:\nthresholds:\n", "\ufeffcurrency: USD\r\n",
		`{"rules": [{"name": "a", "when": "amount > 1", "points": 1}]}`,
		"rules:\n  - &a {name: a, when: amount > 1, points: 1}\n  - {<<: *a, name: b, action: review}\n",
	} {
		trained, err := Train(t.Context(), shop(t, source, 1, 6000), []byte(source), 0.01)
		require.NoError(t, err, source)
		assert.Contains(t, trained.Source, "amount >= 995")
	}
}

func TestTooFewFraudsIsAClearError(t *testing.T) {
	_, err := Train(t.Context(), shop(t, source, 1, 300), []byte(source), 0.01)
	assert.ErrorContains(t, err, "too few frauds")
}
