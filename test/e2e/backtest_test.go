package e2e

import (
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// hindsightRules read all that can be learnt of an order after its verdict.
const hindsightRules = `
genuine_after: 1s
features:
  recent: {by: customer, window: 1s, agg: count}
  spread: {by: [customer, merchant], window: 30d, agg: stddev, of: amount}
  cards: {by: merchant, window: 30d, agg: distinct, of: card}
  frauds: {by: merchant, window: 30d, agg: frauds}
  rate: {by: customer, window: 30d, agg: fraud_rate}
  usual: {by: customer, window: 30d, agg: genuine_mean, of: amount}
  run: {by: merchant, window: 30d, agg: fraud_run}
  run_age: {by: merchant, window: 30d, agg: fraud_run_age}
  refused: {by: customer, window: 30d, agg: count, where: outcome == "refused"}
  declined: {by: customer, window: 30d, agg: count, where: verdict == "declined"}
  standing: {by: merchant, window: 30d, agg: sum, of: amount, where: status == "confirmed"}
rules:
  - {name: large, when: amount > 50, points: 50}
  - {name: run, when: run > 0, points: 50}
  - {name: watch, when: refused > 1, points: 50, shadow: true}
thresholds: {review: 50, decline: 100}
`

type backtestJSON struct {
	All              struct{ Orders, Fraud, Genuine, Unknown int }
	AveragePrecision float64 `json:"average_precision"`
	Curve            []struct{ Precision, Recall float64 }
	Distribution     []struct{ Orders int }
	Against          *struct {
		Version int
		Changes []struct{ From, To string }
	}
}

func (n *node) backtest(args ...string) (result backtestJSON) {
	n.t.Helper()
	require.NoError(n.t, json.Unmarshal([]byte(n.cli(append([]string{"backtest", "--json"}, args...)...)), &result))
	return result
}

// assertScoredAsLive compares a file from --features with the live verdicts.
func assertScoredAsLive(t *testing.T, path string, live []orderJSON) {
	t.Helper()
	rows, err := csv.NewReader(strings.NewReader(textOf(t, path))).ReadAll()
	require.NoError(t, err)
	require.Len(t, rows, 1+len(live))
	for i, row := range rows[1:] {
		features := map[string]json.Number{}
		for column := 6; column < len(row); column++ {
			if row[column] != "" {
				features[rows[0][column]] = json.Number(row[column])
			}
		}
		require.Equal(t, live[i].Features, features, live[i].ID)
		require.Equal(t, []string{live[i].ID, fmt.Sprint(live[i].Score), live[i].Verdict}, []string{row[0], row[3], row[4]})
	}
}

func textOf(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func TestABacktestOfStoredOrdersRepeatsLiveScoring(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	rules, out := s.file("hindsight.yaml", hindsightRules), filepath.Join(s.dir, "features.csv")
	n, random := s.serve("--rules", rules), rand.New(rand.NewPCG(4, 1))
	var live []orderJSON
	var waiting []string
	for i := range 150 {
		o := n.score(`"id":"o%d","customer":"c%d","merchant":"m%d","card":"k%d","price":%d`, i, random.IntN(4), random.IntN(3),
			random.IntN(30), random.IntN(100))
		live = append(live, o)
		if o.Status == "review" {
			waiting = append(waiting, o.ID)
		}
		// Now and then about the next order, which is not there yet.
		id := fmt.Sprint("o", max(0, i+1-random.IntN(10)))
		path, body := "/orders/"+id+"/label", fmt.Sprintf(`{"fraud":%t}`, random.IntN(2) == 0)
		switch kind := random.IntN(3); {
		case kind == 0:
			path, body = "/orders/"+id+"/outcome", fmt.Sprintf(`{"result":%q}`, []string{"authorized", "refused"}[random.IntN(2)])
		case kind == 1 && len(waiting) > 0:
			path, body = "/orders/"+waiting[0]+"/review", fmt.Sprintf(`{"decision":%q}`, []string{"approve", "decline"}[random.IntN(2)])
			waiting = waiting[1:]
		}
		r := n.post(path, body)
		if r.status == http.StatusConflict { // an order that was refused or is a fraud cannot be approved
			r = n.post(path, `{"decision":"decline"}`)
		}
		expect[struct{}](n, http.StatusOK, r)
		eventually(t, "the windows have heard", func() bool { return query[int](s, `SELECT count(*) FROM window_updates`)[0] == 0 })
	}
	result := n.backtest("--rules", rules, "--features", out)
	assertScoredAsLive(t, out, live)
	assert.Equal(t, 1, result.Against.Version)
	assert.Empty(t, result.Against.Changes)
	assert.NotZero(t, result.All.Unknown)

	stricter, _ := json.Marshal(strings.Replace(hindsightRules, "decline: 100", "decline: 50", 1))
	result = expect[backtestJSON](n, http.StatusOK, n.post("/rules/backtest", `{"source":`+string(stricter)+`}`))
	assert.Contains(t, result.Against.Changes, struct{ From, To string }{"review", "declined"})
	assert.NotEmpty(t, result.Curve)
	assert.NotEmpty(t, result.Distribution)
	assert.Contains(t, expect[problemJSON](n, 422, n.post("/rules/backtest", `{"source":"rulez: []"}`)).Detail, "line 1")
	n.settle(len(live), 0)
}

func TestABacktestOfFilesInAnyOrderRepeatsLiveScoring(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	source := strings.Replace(hindsightRules, "genuine_after: 1s", "genuine_after: 3d", 1)
	rules, out := s.file("hindsight.yaml", source), filepath.Join(s.dir, "features.csv")
	n, random := s.serve("--rules", rules), rand.New(rand.NewPCG(4, 2))
	var live []orderJSON
	var rows []string
	at := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	for i := range 150 {
		at = at.Add(time.Duration(random.IntN(3)) * 6 * time.Hour)
		customer, merchant, price := random.IntN(4), random.IntN(3), random.IntN(100)
		card, fraud := []string{"4242424242424242", "4242 4242 4242 4242", "tok"}[random.IntN(3)], []string{"true", "false", ""}[random.IntN(3)]
		rows = append(rows, fmt.Sprintf("o%d,%s,c%d,m%d,%s,%d,%s\n", i, at.Format(time.RFC3339), customer, merchant, card, price, fraud))
		live = append(live, n.score(`"id":"o%d","created_at":%q,"customer":"c%d","merchant":"m%d","card":%q,"price":%d,"history":true`,
			i, at.Format(time.RFC3339), customer, merchant, card, price))
		if fraud != "" {
			expect[struct{}](n, http.StatusOK, n.post(fmt.Sprintf("/orders/o%d/label", i),
				fmt.Sprintf(`{"fraud":%s,"known_at":%q}`, fraud, at.Add(24*time.Hour).Format(time.RFC3339))))
			eventually(t, "the windows have heard", func() bool { return query[int](s, `SELECT count(*) FROM window_updates`)[0] == 0 })
		}
	}
	random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	const header = "id,created_at,customer,merchant,card,price,fraud\n"
	overlapping := []string{
		"--rules", rules, s.file("a.csv", header+strings.Join(rows[:90], "")), s.file("b.csv", header+strings.Join(rows[60:], "")),
	}

	assert.Nil(t, n.backtest(append(overlapping, "--label-delay=1d", "--features", out)...).Against)
	assertScoredAsLive(t, out, live)
	assert.Equal(t, 1, n.backtest(append(overlapping, "--label-delay=1d", "--url", n.URL)...).Against.Version)
	for says, args := range map[string][]string{
		"--label-delay":        nil,
		"would be overwritten": {"--label-delay=1d", "--scores", overlapping[2]},
		"no orders":            {"--label-delay=1d", "--from=2021-01-01"},
		"--to is before":       {"--from=2020-01-05", "--to=2020-01-04"},
	} {
		text, code := run(t, sluice, append(append([]string{"backtest"}, overlapping...), args...)...)
		assert.Equal(t, 1, code, says)
		assert.Contains(t, text, says)
	}
}

func TestAnExportBecomesTrainedLiveRules(t *testing.T) {
	s, n := running(t)
	export := "id,when,customer,price,chargeback\n"
	for i := range 600 {
		export += fmt.Sprintf("%d,2020-01-%02d 23:%02d:59,c%d,%d,%t\n", i, 1+i/60, i%60, i%7, i%10*100, i%10 == 9)
	}
	files := []string{s.file("export.csv", export), "--map=created_at=when,fraud=chargeback", "--label-delay=2d"}
	fromFiles, fromStored, scores := filepath.Join(s.dir, "a.yaml"), filepath.Join(s.dir, "b.yaml"), filepath.Join(s.dir, "scores.csv")

	assert.Contains(t, n.cli(append([]string{"import"}, files...)...), "Stored 600 labels")
	assert.NotContains(t, n.cli(append([]string{"import"}, files...)...), "label")
	assert.Equal(t, []int{600},
		query[int](s, `SELECT count(*) FROM labels l JOIN orders o ON o.id = order_id WHERE known_at = created_at + '48h'`))

	assert.Contains(t, n.cli(append([]string{"train", "--to=2020-01-05", "--out", fromFiles}, files...)...), "30 frauds and 270 genuine")
	n.cli("train", "--to=2020-01-05", "--out", fromStored)
	assert.Equal(t, textOf(t, fromFiles), textOf(t, fromStored))
	text, code := run(t, n.program, "train", "--to=2020-01-01", "--out", fromStored)
	assert.Equal(t, 1, code)
	assert.Contains(t, text, "too few frauds")

	assert.Equal(t, 1.0, n.backtest("--rules", fromStored, "--from=2020-01-06", "--scores", scores).AveragePrecision)
	assert.True(t, strings.HasPrefix(textOf(t, scores), "id,score\n300,0\n301,0\n"))
	assert.Contains(t, n.cli("backtest", "--rules", fromStored), "confirmed to declined  60 ")
	assert.Contains(t, n.cli("rules", "apply", fromStored), "Version 2 is live")
	assert.Equal(t, "declined", n.score(`"customer":"a","price":950`).Status)
}
