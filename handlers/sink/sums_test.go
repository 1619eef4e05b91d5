package sink

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/handlers/order"
	"sluice/test/servers"
)

func TestCountersAreExactWhileSeveralProcessesAddThemUp(t *testing.T) {
	db, ctx := servers.MigratedDB(t), t.Context()
	const quoted = `it's "odd" \`
	price, _ := order.ParseDecimal("0.1")
	var all sync.WaitGroup
	for worker := range 3 {
		all.Go(func() {
			s := New(db)
			for i := range 30 {
				row := newRow(fmt.Sprint(worker, "-", i), 0)
				row.ScoredAt = row.CreatedAt.Add(time.Duration(i) * time.Second)
				row.History = i >= 20
				row.RulesVersion = 7
				if i%2 == 0 {
					row.Verdict = order.Declined
					row.BaseAmount = order.NumberValue(price)
					row.Reasons = order.Reasons{{Rule: quoted}}
				}
				err := s.Insert(ctx, []*Row{row}, firstEpoch)
				assert.NoError(t, err)
				assert.NoError(t, s.AddUp(ctx))
			}
		})
	}
	all.Wait()
	s := New(db)
	fired, err := s.Hits(ctx, 7)
	require.NoError(t, err)
	assert.Equal(t, map[string]int64{"": 90, quoted: 45}, fired)

	for _, step := range []time.Duration{30 * time.Second, time.Hour} {
		a, err := s.Activity(ctx, time.Now().Add(-100*step), step)
		require.NoError(t, err)
		assert.GreaterOrEqual(t, len(a.Steps), 101, "steps without orders are there too")
		var sum Step
		for _, step := range a.Steps {
			sum.Confirmed += step.Confirmed
			sum.Declined += step.Declined
			sum.MaxDelayMS = max(sum.MaxDelayMS, step.MaxDelayMS)
			sum.DeclinedAmount.Decimal = sum.DeclinedAmount.Add(step.DeclinedAmount.Decimal)
		}
		assert.Equal(t, "30 30 3 19000", fmt.Sprint(sum.Confirmed, sum.Declined, sum.DeclinedAmount, sum.MaxDelayMS))
		assert.Equal(t, []RuleCount{{quoted, 30}}, a.Rules)
	}
}
