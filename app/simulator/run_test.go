package simulator

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/api"
	"sluice/handlers/order"
)

func TestSecondRunReportsTheSame(t *testing.T) {
	s := newShop(t)
	c := s.serve(t)
	var progress strings.Builder
	first, err := Run(t.Context(), c, Options{Count: 1200, Seed: 7, Progress: &progress})
	require.NoError(t, err)
	second, err := Run(t.Context(), c, Options{Count: 1200, Seed: 7, Rate: 20_000})
	require.NoError(t, err)

	assert.Len(t, s.scored, 2400)
	assert.Contains(t, progress.String(), "simulating")
	assert.Equal(t, 1200, first.History+first.Kinds[0].Orders+first.Kinds[1].Orders+first.Kinds[2].Orders)
	for i, kind := range first.Kinds {
		// Two runs may share an IPv4 address by chance, which can move a verdict.
		assert.Equal(t, kind.Money, second.Kinds[i].Money)
		assert.InDelta(t, kind.Confirmed, second.Kinds[i].Confirmed, float64(kind.Orders)/2)
	}
	assert.Positive(t, second.Kinds[1].Declined)
	assert.Greater(t, second.Kinds[0].Confirmed, second.Kinds[0].Orders*9/10)
}

func TestOrdersWithoutVerdictAreSentAgain(t *testing.T) {
	s := newShop(t)
	s.alterResult = func(request int, r *api.BatchResult) {
		if status, ok := map[int]int{1: 503, 2: 202}[request]; ok && !strings.Contains(string(r.Order), `"history"`) {
			*r = api.BatchResult{Status: status}
		}
	}
	report, err := Run(t.Context(), s.serve(t), Options{Count: 100})
	require.NoError(t, err)
	assert.Equal(t, 100, report.Orders)
	assert.Len(t, s.scored, 100)
	assert.Equal(t, 3, s.requests)
}

func TestFailuresAreNamed(t *testing.T) {
	for want, result := range map[string]api.BatchResult{
		"was refused: this key may not set history": {Status: 403, Error: &api.Problem{Detail: "this key may not set history"}},
		"became dead letter 4: boom":                {Status: 202, DeadLetter: &api.DeadLetterRef{ID: 4, Error: "boom"}},
		"status 201 and no verdict":                 {Status: 201, Order: []byte(`{"status":"placed"}`)},
	} {
		s := newShop(t)
		s.alterResult = func(_ int, r *api.BatchResult) { *r = result }
		_, err := Run(t.Context(), s.serve(t), Options{Count: 3})
		assert.ErrorContains(t, err, want)
	}

	var requests atomic.Int32
	c := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader([]int{503, 401}[requests.Add(1)-1])
	})
	_, err := Run(t.Context(), c, Options{Count: 3})
	assert.ErrorContains(t, err, "asks for a key", "an outage is waited out, and a refusal is not")
	_, err = Run(t.Context(), c, Options{Rate: -1})
	assert.ErrorContains(t, err, "zero or more")
}

func TestInterruptKeepsTheReport(t *testing.T) {
	for count, want := range map[int]error{0: nil, 5000: context.Canceled} {
		ctx, cancel := context.WithCancel(t.Context())
		s := newShop(t)
		s.alterResult = func(request int, _ *api.BatchResult) {
			if request == 2 {
				cancel()
			}
		}
		report, err := Run(ctx, s.serve(t), Options{Count: count})
		cancel()
		assert.ErrorIs(t, err, want)
		assert.Equal(t, maxBatch, report.Orders)
	}
}

func TestReport(t *testing.T) {
	counts := newTally(3, "r")
	add := func(kind Kind, price int64, history bool, verdict order.Status, reasons ...order.Reason) {
		o := order.Order{Price: order.Int(price), Quantity: 2, Currency: "USD", History: history}
		counts.add(&Sample{kind, o}, &order.Scored{Order: o, Decision: order.Decision{Verdict: verdict, Reasons: reasons}})
	}
	add(Ordinary, 999, true, order.Review, order.Reason{Rule: "old"})
	add(Ordinary, 10, false, order.Confirmed, order.Reason{Rule: "weak"})
	add(CardTesting, 1, false, order.Confirmed)
	add(CardTesting, 2, false, order.Review, order.Reason{Rule: "weak"})
	add(CardTesting, 3, false, order.Declined, order.Reason{Rule: "strong"})
	report := counts.report(1500e6)

	var text strings.Builder
	require.NoError(t, report.WriteText(&text))
	assert.Equal(t, `Scored 5 simulated orders in 1.5 s (seed 3).
1 were shoppers' earlier orders, sent as history and left out below.

kind               orders  confirmed   review  declined  stopped  money stopped
ordinary                1          1        0         0     0.0%  0.00 of 20.00 USD
card-testing            3          1        1         1    66.7%  10.00 of 12.00 USD
account-takeover        0          0        0         0     0.0%  0.00 of 0.00 USD

rules that fired most        on attacks  on ordinary
weak                                  1            1
strong                                1            0
`, text.String())
	data, err := json.Marshal(report)
	require.NoError(t, err)
	assert.Contains(t, string(data), `"declined":1,"money":12,"money_stopped":10}`)
}
