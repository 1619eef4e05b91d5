package backtest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sluice/handlers/order"
)

const feedbackRules = `
genuine_after: 6h
features:
  orders: {by: customer, window: 1d, agg: count}
  frauds: {by: customer, window: 2d, agg: frauds}
  rate: {by: customer, window: 2d, agg: fraud_rate}
  usual: {by: customer, window: 2d, agg: genuine_mean, of: amount}
  run: {by: customer, window: 2d, agg: fraud_run}
  run_age: {by: customer, window: 2d, agg: fraud_run_age}
  refused: {by: customer, window: 1d, agg: count, where: outcome == "refused"}
  %s
rules:
  - {name: large, when: amount > usual, points: 50}
  - {name: known, when: frauds > 1, points: 50}
thresholds: {review: 50, decline: 100}`

var feedbackVariants = []string{"", `stopped: {by: customer, window: 1d, agg: count, where: status == "declined"}`}

// invent returns orders an hour apart at most, with feedback up to a day later.
func invent(random *rand.Rand, first time.Time, count int, history bool) (all []Past) {
	for at := first; len(all) < count; at = at.Add(time.Duration(random.IntN(3)) * 30 * time.Minute) {
		p := past(fmt.Sprint(random.Uint64()), at, random.Int64N(100))
		p.Customer, p.History = fmt.Sprint(random.IntN(4)), history
		p.Hashed = p.Order.Hashed()
		addFeedback(random, &p, at)
		all = append(all, p)
	}
	return all
}

func addFeedback(random *rand.Rand, p *Past, earliest time.Time) {
	later := func() time.Time { return earliest.Add(time.Duration(random.IntN(48)) * 30 * time.Minute) }
	for range random.IntN(3) {
		p.Labels = append(p.Labels, order.Label{Fraud: random.IntN(2) == 0, KnownAt: later()})
	}
	if len(p.Outcomes) == 0 && random.IntN(2) == 0 {
		p.Outcomes = []order.Outcome{{Result: []order.Result{order.Refused, order.Authorized}[random.IntN(2)], At: later()}}
	}
	if p.Review == nil && random.IntN(2) == 0 {
		p.Review = &order.Reviewed{Decision: []string{"approve", "decline"}[random.IntN(2)], At: later()}
	}
}

func decisions(t *testing.T, plan Plan) (all []string) {
	require.NoError(t, plan.Replay(t.Context(), func(trial *Trial) error {
		all = append(all, fmt.Sprint(trial.ID, trial.Verdict, trial.Score, string(trial.Features.AppendJSON(nil))))
		return nil
	}))
	return all
}

func TestNothingLaterChangesAnEarlierScore(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 1))
		set := parse(t, fmt.Sprintf(feedbackRules, feedbackVariants[seed%2]))
		orders := invent(random, start, 200, seed%3 == 0)
		kept := 1 + random.IntN(len(orders)-1)
		now := orders[kept-1].CreatedAt

		// Another future: what was not yet known is drawn again, as are all later orders.
		other := slices.Clone(orders[:kept])
		for i := range other {
			p := &other[i]
			p.Labels = slices.DeleteFunc(slices.Clone(p.Labels), func(l order.Label) bool { return l.KnownAt.After(now) })
			p.Outcomes = slices.DeleteFunc(slices.Clone(p.Outcomes), func(o order.Outcome) bool { return o.At.After(now) })
			if p.Review != nil && p.Review.At.After(now) {
				p.Review = nil
			}
			addFeedback(random, p, now.Add(time.Microsecond))
		}
		other = append(other, invent(random, now.Add(time.Microsecond), 50, false)...)

		want := decisions(t, Plan{Source: sourceOf(orders), Rules: set})
		got := decisions(t, Plan{Source: sourceOf(other), Rules: set})
		require.Equal(t, want[:kept], got[:kept], "seed %d", seed)
	}
}

func TestAPeriodGetsTheScoresOfTheWholeRun(t *testing.T) {
	for seed := range uint64(8) {
		history := seed&2 == 0
		orders := invent(rand.New(rand.NewPCG(seed, 2)), start, 3*batchOrders, history)
		plan := Plan{Source: sourceOf(orders), Rules: parse(t, fmt.Sprintf(feedbackRules, feedbackVariants[seed%2])), AllHistory: history}
		whole := decisions(t, plan)
		plan.From, plan.To = hour(300), hour(600)
		place := func(at time.Time) int {
			return slices.IndexFunc(orders, func(p Past) bool { return !p.CreatedAt.Before(at) })
		}
		require.Equal(t, whole[place(plan.From):place(plan.To)], decisions(t, plan), "seed %d", seed)
	}
}
