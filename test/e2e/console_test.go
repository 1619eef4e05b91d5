package e2e

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type handlerJSON struct {
	Name, State string
	Rate        float64
	Group       struct {
		Lag                 int
		Members, Partitions []struct{}
	}
}

func (n *node) handler(name string) handlerJSON {
	n.t.Helper()
	all := get[struct{ Handlers []handlerJSON }](n, "/pipeline").Handlers
	i := slices.IndexFunc(all, func(h handlerJSON) bool { return h.Name == name })
	require.GreaterOrEqual(n.t, i, 0, name)
	return all[i]
}

func TestTheAPISeesTheWorkOfOtherProcesses(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	n := s.serve("--roles", "api")
	expect[batchJSON](n, http.StatusOK, n.post("/orders/batch", lines(20, `{"customer":"c%d","price":5000.5}`)))
	stopped := n.handler("score")
	assert.Equal(t, "stopped", stopped.State)
	assert.Equal(t, 20, stopped.Group.Lag)
	assert.Equal(t, "dormant", n.handler("notify").State)

	type step struct {
		Declined, Lag  int
		DeclinedAmount float64 `json:"declined_amount"`
	}
	total := func() (sum step) {
		for _, s := range get[struct{ Steps []step }](n, "/activity").Steps {
			sum = step{sum.Declined + s.Declined, max(sum.Lag, s.Lag), sum.DeclinedAmount + s.DeclinedAmount}
		}
		return sum
	}
	eventually(t, "the lag is sampled", func() bool { return total().Lag == 20 })
	s.serve("--roles", "score")
	n.settle(20, 0)
	working := n.handler("score")
	assert.Equal(t, "running", working.State)
	assert.Positive(t, working.Rate)
	assert.Len(t, working.Group.Members, 1)
	assert.Len(t, working.Group.Partitions, 3)
	assert.Equal(t, step{20, 20, 100_010}, total())
}

func TestATimelineFollowsAnOrderThroughReviewPaymentAndWebhooks(t *testing.T) {
	t.Parallel()
	n := newSystem(t, addresses{}).serve(byWallet)
	n.addEndpoint(http.StatusOK, `"payment.refused"`)
	n.score(`"id":"a","customer":"Alice","price":2000`)
	n.score(`"customer":"Bob","price":2000,"history":true`)
	assert.Equal(t, 1, get[struct{ Reviews int }](n, "/waiting").Reviews)
	expect[struct{}](n, http.StatusOK, n.post("/orders/a/review", `{"decision":"approve"}`))
	timeline := func() (all []string) {
		for _, m := range get[pageJSON[struct{ Kind, Result string }]](n, "/orders/a/timeline").Items {
			all = append(all, m.Kind+" "+m.Result)
		}
		return all
	}
	eventually(t, "the webhook is delivered", func() bool { return slices.Contains(timeline(), "webhook delivered") })
	expect[struct{}](n, http.StatusOK, n.post("/orders/a/label", `{"fraud":true}`))
	assert.Equal(t, []string{"order placed", "verdict review", "review confirmed", "payment refused", "webhook delivered", "label fraud"},
		timeline())
	assert.Equal(t, http.StatusNotFound, n.do(http.MethodGet, "/orders/b/timeline", "").status)
}

func TestTheConsolesFormsNeedNoScript(t *testing.T) {
	s, n := running(t)
	send := func(status int, path, form string) string {
		t.Helper()
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, n.URL+path, strings.NewReader(form))
		require.NoError(t, err)
		req.Header = http.Header{"Authorization": {"Bearer " + s.key}, "Content-Type": {"application/x-www-form-urlencoded"}}
		resp, err := httpClient.Do(req)
		require.NoError(t, err)
		defer resp.Body.Close()
		page, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		require.Equal(t, status, resp.StatusCode, "%s", page)
		return string(page)
	}
	send(http.StatusSeeOther, "/console/wallets", "id=alice&currency=usd")
	for range 2 {
		send(http.StatusSeeOther, "/console/wallets/alice", "do=deposit&once=k&amount=12.50")
	}
	assert.Contains(t, string(n.do(http.MethodGet, "/console/wallets/alice", "").body), `id="balance">$12.50<`,
		"a form sent twice moves money once")

	refusal := send(http.StatusUnprocessableEntity, "/console/lists", "list=block&field=ip&value=nonsense")
	assert.Contains(t, refusal, "must be an IP address")
	assert.Contains(t, refusal, `value="nonsense"`, "what was typed is kept")

	n.score(`"id":"x","customer":"b","price":1000`)
	assert.Contains(t, send(http.StatusConflict, "/console/review", "order=x&decision=approve&label=fraud"), "both approved and")
	n.tell("/orders/x/outcome", `{"result":"refunded"}`)
	assert.Contains(t, send(http.StatusConflict, "/console/review", "order=x&decision=approve"), "because it was refunded")

	// A browser sends every line end as CRLF, which is no edit.
	s.produce(record("a", "{\n\"price\":1\r}"))
	n.settle(1, 1)
	send(http.StatusConflict, "/console/dead-letters", "do=discard&count=7&until=2100-01-01T00:00:00Z")
	send(http.StatusSeeOther, "/console/dead-letters/1", "do=replay&payload=%7B%0D%0A%22price%22:1%0D%0A%7D")
	assert.Equal(t, []bool{true}, query[bool](s, `SELECT replays = 1 AND edited_payload IS NULL FROM dead_letters`))
}

func TestAnErasedOrdersPageKeepsItsVerdict(t *testing.T) {
	_, n := running(t)
	n.score(`"id":"a","customer":"Alice","card":"tok","price":9000`)
	n.settle(1, 0)
	eventually(t, "the order is erased", func() bool {
		n.post("/privacy/erase", `{"customer":"Alice","confirm":true}`)
		return get[orderJSON](n, "/orders/a").Customer == ""
	})
	for _, path := range []string{"/", "/console/orders", "/console/orders/a"} {
		page := n.do(http.MethodGet, path, "")
		assert.Equal(t, http.StatusOK, page.status, path)
		assert.NotContains(t, string(page.body), "Alice", path)
	}
	assert.Contains(t, string(n.do(http.MethodGet, "/console/orders/a", "").body), "Declined by the rule huge")
}

func TestABacktestsReportIsOneFileAndSparesItsInputs(t *testing.T) {
	t.Parallel()
	s := &system{T: t, dir: t.TempDir()}
	orders := s.file("orders.csv", "id,created_at,customer,price,fraud\n1,2026-03-01T10:00:00Z,a,10,0\n2,2026-03-01T11:00:00Z,b,2000,1\n")
	backtest := []string{"backtest", orders, "--map", "fraud=fraud", "--rules", s.file("rules.yaml", countingRules), "--report"}

	out, code := run(t, sluice, append(backtest, filepath.Join(s.dir, "report.html"))...)
	require.Zero(t, code, out)
	report, err := os.ReadFile(filepath.Join(s.dir, "report.html"))
	require.NoError(t, err)
	assert.Contains(t, string(report), "Score 60 or more · precision 100.0%, recall 100.0%")
	assert.NotRegexp(t, `<script|(src|href)="[^d]`, string(report))

	out, code = run(t, sluice, append(backtest, orders)...)
	assert.NotZero(t, code)
	assert.Contains(t, out, "would be overwritten")
}
