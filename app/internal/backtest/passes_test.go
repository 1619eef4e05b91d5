package backtest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/handlers/order"
)

const moreFeatures = `stopped: {by: customer, window: 1d, agg: count, where: status == "declined"}
  spread: {by: merchant, window: 2d, agg: stddev, of: amount}
  shoppers: {by: merchant, window: 2d, agg: distinct, of: customer}
  passed: {by: [merchant, customer], window: 30d, agg: sum, of: amount, where: accepted}
  tagged: {by: attributes.tag, window: 30d, agg: since_previous}`

func TestPassesGiveTheResultsOfOneWhateverTheMemory(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	for seed := range uint64(2) {
		random := rand.New(rand.NewPCG(seed, 3))
		orders := invent(random, start, 700, seed == 0)
		for i := range orders {
			o := orders[i].Order
			o.Customer, o.Merchant = fmt.Sprint(i/40, "-", random.IntN(6)), fmt.Sprint(i/100, "-", random.IntN(3))
			o.Attributes = order.Values{{Name: "tag", Value: order.NumberValue(order.Int(random.Int64N(300)))}}
		}
		run := func(limit int64) (trials []string, done int) {
			plan := Plan{
				Source: sourceOf(orders), From: hour(int(seed) * 20), MemoryLimit: limit, Progress: func(n int) { done += n },
				Rules: parse(t, fmt.Sprintf(feedbackRules, moreFeatures)), Against: parse(t, fmt.Sprintf(feedbackRules, "")),
			}
			require.NoError(t, plan.Replay(t.Context(), func(tr *Trial) error {
				trials = append(trials, fmt.Sprint(tr.ID, tr.Truth, tr.Amount, tr.Verdict, tr.Against, string(tr.Features.AppendJSON(nil))))
				return nil
			}), "seed %d, limit %d", seed, limit)
			return trials, done
		}
		want, _ := run(0)
		// From a limit that is reached only near the end, to one that no single feature fits in.
		for _, limit := range []int64{600_000, 350_000, 60_000} {
			got, done := run(limit)
			require.Equal(t, want, got, "seed %d, limit %d", seed, limit)
			assert.Equal(t, len(orders), done)
		}
	}
	left, err := os.ReadDir(os.TempDir())
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestAnEntityThatNoPassCanHoldIsNamed(t *testing.T) {
	set := parse(t, `features: {orders: {by: customer, window: 400d, agg: count}}`)
	plan := Plan{Source: sourceOf(invent(rand.New(rand.NewPCG(1, 4)), start, 200, true)), Rules: set, MemoryLimit: 1000}
	_, err := plan.Evaluate(t.Context(), nil)
	assert.EqualError(t, err, "the windows of one entity would need more memory than a backtest may use")
}
