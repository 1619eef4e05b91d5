package backtest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/handlers/order"
	"sluice/handlers/scoring/rules"
)

var start = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

func hour(n int) time.Time { return start.Add(time.Duration(n) * time.Hour) }

func past(id string, at time.Time, amount int64, labels ...order.Label) Past {
	o := &order.Order{ID: id, Customer: "c", Quantity: 1, Price: order.Int(amount), Currency: "USD", CreatedAt: at}
	return Past{Hashed: o.Hashed(), Labels: labels}
}

func parse(t *testing.T, source string) *rules.Set {
	set, err := rules.Parse([]byte(source))
	require.NoError(t, err)
	return set
}

func sourceOf(orders []Past) Source {
	return func(_ context.Context, from, to time.Time, visit func(Past) error) error {
		for _, p := range orders {
			if p.CreatedAt.Before(from) || !p.CreatedAt.Before(to) {
				continue
			}
			if err := visit(p); err != nil {
				return err
			}
		}
		return nil
	}
}

func TestEvaluationByHand(t *testing.T) {
	fraud, genuine := order.Label{Fraud: true, KnownAt: hour(50)}, order.Label{KnownAt: hour(60)}
	stopped := past("stopped", hour(4), 900)
	stopped.Lifecycle = &order.Lifecycle{Verdict: order.Declined, Status: order.Declined}
	e, err := Plan{
		Source: sourceOf([]Past{
			past("big fraud", hour(0), 700, fraud), past("corrected", hour(1), 600, fraud, genuine), past("fraud", hour(2), 200, fraud),
			past("silent", hour(3), 10), stopped, past("missed", hour(5), 20, fraud), past("young", hour(99), 150),
		}),
		AsOf: hour(100),
		Rules: parse(t, `
genuine_after: 1d
rules:
  - {name: some, when: amount > 100, points: 50}
  - {name: much, when: amount > 500, points: 50}
  - {name: watch, when: amount == 20, points: 200, shadow: true}
thresholds: {review: 50, decline: 100}`),
		Against: parse(t, `rules: [{name: old, when: amount > 650, action: decline}]`),
	}.Evaluate(t.Context(), nil)
	require.NoError(t, err)

	assert.Equal(t, Counts{Orders: 7, Fraud: 3, Genuine: 2, Unknown: 2}, e.All.Counts)
	assert.Equal(t, Counts{Orders: 3, Fraud: 1, Genuine: 1, Unknown: 1}, e.Declined.Counts)
	assert.Equal(t, "700 600 900", fmt.Sprint(e.Declined.FraudAmount, e.Declined.GenuineAmount, e.Declined.UnknownAmount))
	assert.Equal(t, 0.5, *e.Declined.Precision)
	assert.InDelta(t, 2.0/3, *e.Flagged.Recall, 1e-9)
	ap := (1.0/2 + 2.0/3 + 3.0/5) / 3
	assert.InDelta(t, ap, *e.AveragePrecision, 1e-9)

	some, much, watch := e.Rules[0], e.Rules[1], e.Rules[2]
	assert.Equal(t, "5 900 600 3", fmt.Sprint(some.Hits.Orders, some.Hits.FraudAmount, some.GenuineDeclined, some.Changed))
	assert.InDelta(t, ap-(2.0/3+2.0/3+3.0/5)/3, *much.AveragePrecisionGain, 1e-9)
	assert.Equal(t, 1.0, *watch.Hits.Precision)
	assert.InDelta(t, (1+2.0/3+3.0/4)/3-ap, *watch.AveragePrecisionGain, 1e-9)

	require.Len(t, e.Against.Changes, 2)
	firstChange := e.Against.Changes[0]
	assert.Equal(t, "confirmed review [fraud young]", fmt.Sprintf("%s %s %s", firstChange.From, firstChange.To, firstChange.Examples))
	assert.Equal(t, int64(2), e.Against.Declined.Orders)
	require.Len(t, e.Curve, 3)
	assert.Equal(t, CurvePoint{100, e.Declined.Counts, 0.5, 1.0 / 3, Range{1.0 / 3, 2.0 / 3}, Range{1.0 / 4, 2.0 / 4}}, e.Curve[0])

	assert.Equal(t, &Range{1.0 / 3, 2.0 / 3}, e.Declined.PrecisionRange)
	assert.Equal(t, &Range{1.0 / 4, 2.0 / 4}, e.Declined.RecallRange, "one unknown order was declined, and one was not")
	assert.Equal(t, "100.0%", watch.Hits.PrecisionRange.String())
}

func TestChartsStaySmallAndCoverEveryOrder(t *testing.T) {
	h := histogram{}
	for score := range int64(5000) {
		h[score-100] = Counts{Orders: 3, Fraud: score % 2, Genuine: 3 - score%2}
	}
	curve := thin(h.curve())
	assert.LessOrEqual(t, len(curve), maxCurvePoints)
	assert.Greater(t, len(curve), maxCurvePoints/2)
	assert.Equal(t, 1.0, curve[len(curve)-1].Recall)
	var all Counts
	for _, band := range h.bands() {
		all = all.plus(band.Counts, 1)
	}
	assert.Equal(t, Counts{Orders: 15000, Fraud: 2500, Genuine: 12500}, all)
	assert.LessOrEqual(t, len(h.bands()), maxBands)
}

func TestAFailedVisitEndsTheReplay(t *testing.T) {
	full := errors.New("disk full")
	endless := func(_ context.Context, _, _ time.Time, visit func(Past) error) (err error) {
		for err == nil {
			err = visit(past("a", start, 1))
		}
		return err
	}
	assert.ErrorIs(t, Plan{Source: endless, Rules: parse(t, "currency: USD")}.Replay(t.Context(), func(*Trial) error { return full }), full)
}

func TestSheetsDisarmFormulasAndKeepNumbers(t *testing.T) {
	var out strings.Builder
	sheet := NewFeatureSheet(&out, []string{"score", "absent", "text"})
	for _, id := range []string{"007", "-5", "=cmd()", "-2+3", "@a,b"} {
		features := order.Values{{Name: "score", Value: order.NumberValue(order.Int(-3))}, {Name: "text", Value: order.TextValue("+x")}}
		decision := order.Decision{Verdict: order.Review, Score: -1, Features: features}
		require.NoError(t, sheet.Write(&Trial{ID: id, CreatedAt: start, Truth: Fraud, Decision: decision}))
	}
	require.NoError(t, sheet.Flush())
	const rest = ",2020-01-01T00:00:00Z,,-1,review,fraud,-3,,'+x\n"
	assert.Equal(t, "id,created_at,amount,order.score,verdict,truth,score,absent,text\n"+
		"007"+rest+"-5"+rest+"'=cmd()"+rest+"'-2+3"+rest+`"'@a,b"`+rest, out.String())
	for text, want := range map[string]string{
		"a;=1": "a;'=1", "a\t\"@b": "a\t'\"@b", "\r\n =1": "\r\n' =1", "＝1": "'＝1", "a\x1b[2J\u009b": `a\x1b[2J\u009b`, "a-b;c": "a-b;c",
	} {
		assert.Equal(t, want, escapeCell(text))
	}
}
