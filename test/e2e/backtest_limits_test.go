package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// widestRules has 200 features, each by another combination of fields, so that no two share a log.
func widestRules() string {
	fields := []string{"customer", "card", "email", "device", "merchant", "product", "ip", "country", "currency"}
	var combinations []string
	for mask := 1; len(combinations) < 200; mask++ {
		var by []string
		for i, field := range fields {
			if mask>>i&1 == 1 {
				by = append(by, field)
			}
		}
		if len(by) <= 4 {
			combinations = append(combinations, strings.Join(by, ", "))
		}
	}
	source := "features:\n"
	for i, by := range combinations {
		source += fmt.Sprintf("  f%d: {by: [%s], window: 400d, agg: count}\n", i, by)
	}
	return source + "rules: [{name: again, when: f0 > 1 and f199 > 0, action: review}]\n"
}

func rulesRequest(source string) string {
	body, _ := json.Marshal(map[string]string{"source": source}) // text always encodes
	return string(body)
}

func TestABacktestOf200FeaturesFinishesInBoundedMemory(t *testing.T) {
	const orders = 10_000
	s, n := running(t)
	const format = `{"customer":"c%[1]d","card":"k%[1]d","email":"e%[1]d@example.com","device":"d%[1]d",` +
		`"merchant":"m%[1]d","product":"p%[1]d","ip":"203.0.113.7","country":"DE","price":1}`
	n.post("/orders/batch", lines(orders-7, format), wait, "Prefer: return=minimal")
	n.post("/orders/batch", lines(7, format), wait)
	n.settle(orders, 0)

	result := expect[struct{ All, Review struct{ Orders int } }](n, http.StatusOK, n.post("/rules/backtest", rulesRequest(widestRules())))
	assert.Equal(t, []int{orders, 7}, []int{result.All.Orders, result.Review.Orders})
	n.assertUnharmed(t, s.key)
}

func TestBacktestsBeyondTheQueueAreRefused(t *testing.T) {
	s, n := running(t)
	n.score(`"customer":"Alice","price":1`)
	// The first backtest runs until the lock is gone.
	tx, err := s.db.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = tx.ExecContext(t.Context(), `LOCK labels`)
	require.NoError(t, err)

	body := rulesRequest(countingRules)
	statuses, _ := n.flood(20, requestHead("POST /rules/backtest", len(body), bearer(s.key))+body)
	assert.Equal(t, map[int]int{http.StatusTooManyRequests: 16}, countStatuses(statuses, 16))
	for _, path := range []string{"/rules/backtest/stream", "/rules/train"} {
		require.Equal(t, http.StatusTooManyRequests, n.post(path, body).status, path)
	}
	require.NoError(t, tx.Rollback())
	assert.Equal(t, map[int]int{http.StatusOK: 4}, countStatuses(statuses, 4))
}

func TestReportsSayWhatTheyDoNotKnow(t *testing.T) {
	s, n := running(t)
	n.post("/orders/batch", lines(200, `{"id":"o%[1]d","customer":"c%[1]d","price":10}`), wait)
	n.post("/labels", `{"labels":[{"id":"o0","fraud":true},{"id":"o1","fraud":false}]}`)
	const draft = `
features:
  risk: {signal: device_risk}
  doubled: {expr: risk * 2}
rules:
  - {name: young, when: amount == 10, action: review}
  - {name: risky, when: doubled > 1, points: 60}
  - {name: yen, when: currency == "JPY", action: decline}
`
	n.cli("rules", "apply", s.file("live.yaml", `rules: [{name: yen, when: currency == "JPY", action: decline}]`))
	n.score(`"customer":"Yuki","price":90000,"currency":"JPY"`)

	form := url.Values{"do": {"backtest"}, "source": {draft}}
	reply := n.post("/rules/backtest", rulesRequest(draft))
	for _, want := range []string{
		`"precision":0.5,`, `"precision_range":{"low":0.005,"high":0.995}`,
		`"unconverted":[{"currency":"JPY","orders":1,"amount":90000}]`, `"skipped_signals":["device_risk"]`,
	} {
		assert.Contains(t, string(reply.body), want)
	}
	for where, report := range map[string]string{
		"command": n.cli("backtest", "--rules", s.file("draft.yaml", draft)),
		"console": string(n.submit("/console/rules/edit", form).body),
	} {
		assert.Contains(t, report, "0.5% to 99.5%", where)
		assert.Regexp(t, `no rate for: 90,000 JPY in 1 order`, report, where)
		assert.Regexp(t, `Skipped.*signals.*risky \(device_risk\)`, report, where)
	}

	activity := string(n.do(http.MethodGet, "/activity", "").body)
	assert.Contains(t, activity, `"declined_unconverted":[{"currency":"JPY","orders":1,"amount":90000}]`)
	assert.Regexp(t, `90,000 JPY in 1 order`, string(n.do(http.MethodGet, "/", "").body))

	// The migration finds the same among orders that were stored before it.
	// It goes by the order's time and not by its transaction's, which may fall in the next period.
	const sums = `SELECT (seconds, currency, orders, amount)::text FROM unconverted_activity ORDER BY 1`
	counted := query[string](s, sums)
	migration, err := os.ReadFile("../../migrations/017_unconverted_activity.sql")
	require.NoError(t, err)
	s.exec("DROP TABLE unconverted_activity;\n" + string(migration))
	assert.Equal(t, counted, query[string](s, sums))
	assert.Equal(t, 2, s.count(`unconverted_activity JOIN orders USING (currency)
		WHERE scored_at >= start AND scored_at < start + make_interval(secs => seconds)`))
}

func TestABacktestOfFilesInPassesReportsEachRowOnce(t *testing.T) {
	t.Parallel()
	s := &system{T: t, dir: t.TempDir()}
	const row = `{"id":"o%[1]d","customer":"c%[1]d","price":1,"created_at":"2026-01-02T00:00:00Z"}`
	file := s.file("orders.jsonl", `{"id":"bad","customer":"c","price":1.001,"created_at":"2026-01-01T00:00:00Z"}`+"\n"+lines(5000, row))
	args := []string{"backtest", file, "--json", "--rules", s.file("rules.yaml", countingRules)}
	atOnce, _ := run(t, sluice, args...)
	inPasses, _ := run(t, sluice, append(args, "--memory=1")...)
	assert.Regexp(t, `"refused": ?1\b`, atOnce)
	assert.Equal(t, atOnce, inPasses)
}
