package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const feedbackRules = `
genuine_after: 10d
features:
  frauds: {by: merchant, window: 60d, agg: frauds}
  rate: {by: merchant, window: 60d, agg: fraud_rate}
  refusals: {by: merchant, window: 60d, agg: count, where: outcome == "refused"}
  declines: {by: [merchant, country], window: 60d, agg: count, where: status == "declined"}
rules:
  - {name: large, when: amount >= 1000, action: review}
  - {name: huge, when: amount >= 5000, action: decline}
`

type versionJSON struct {
	Version, Orders int
	Live            bool
	Rules           []struct {
		Name   string
		Shadow bool
		Hits   int
	}
}

func (n *node) applyRules(source string) {
	n.t.Helper()
	body, err := json.Marshal(map[string]string{"source": source})
	require.NoError(n.t, err)
	expect[versionJSON](n, http.StatusOK, n.post("/rules", string(body)))
}

func (n *node) tell(path, body string) string {
	n.t.Helper()
	return string(expect[json.RawMessage](n, http.StatusOK, n.post(path, body)))
}

func daysAgo(days int) string { return time.Now().AddDate(0, 0, -days).Format(time.RFC3339) }

func TestFeedbackReachesTheWindowsAndSurvivesARebuild(t *testing.T) {
	s, n := running(t)
	n.applyRules(feedbackRules)
	place := func(id string, price, days int) {
		n.score(`"id":%q,"customer":"a","merchant":"m","country":"US","price":%d,"created_at":%q`, id, price, daysAgo(days))
	}
	// A probe stays in review, so it adds to none of these features.
	probe := func(days int) string {
		f := n.score(`"customer":"b","merchant":"m","country":"us","price":1000,"created_at":%q`, daysAgo(days)).Features
		return fmt.Sprint("frauds ", f["frauds"], ", rate ", f["rate"], ", refusals ", f["refusals"], ", declines ", f["declines"])
	}
	assert.JSONEq(t, `{"stored":1,"unchanged":0,"unmatched":1}`, n.tell("/orders/early/label", `{"fraud":true,"known_at":"`+daysAgo(5)+`"}`))
	place("early", 1, 30)
	place("quiet", 1, 29)
	place("declined", 5000, 28)
	place("reviewed", 1000, 27)
	assert.Equal(t, "frauds 0, rate 0, refusals 0, declines 1", probe(6), "the label is not known yet")
	assert.Equal(t, "frauds 1, rate 0.5, refusals 0, declines 1", probe(0),
		"of those without a label, only the order that went through counts")

	n.tell("/orders/reviewed/review", `{"decision":"decline"}`)
	n.tell("/labels", `{"labels":[{"reference":"ch_1","fraud":true,"known_at":"`+daysAgo(1)+`"}]}`)
	n.tell("/orders/quiet/outcome", `{"result":"refused","reference":"ch_1","code":"05"}`)
	assert.Equal(t, "frauds 2, rate 1, refusals 1, declines 2", probe(0))

	n.tell("/orders/early/label", `{"fraud":false,"known_at":"`+daysAgo(2)+`"}`)
	assert.JSONEq(t, `{"stored":0,"unchanged":1,"unmatched":0}`, n.tell("/orders/early/label", `{"fraud":false}`))
	for range 2 {
		assert.Equal(t, "frauds 1, rate 0.5, refusals 1, declines 2", probe(0))
		assert.Equal(t, "frauds 1, rate 1, refusals 1, declines 2", probe(3), "before the correction was known")
		require.NoError(t, s.redisClient().FlushAll(t.Context()).Err())
	}
	quiet := get[struct {
		Label   struct{ Fraud bool }
		Outcome struct{ Result, Code string }
	}](n, "/orders/quiet")
	assert.Equal(t, "{{true} {refused 05}}", fmt.Sprint(quiet))
	assert.Contains(t, expect[problemJSON](n, 422, n.post("/orders/quiet/outcome", `{"result":"lost"}`)).Detail, "result")
	assert.Contains(t, expect[problemJSON](n, 422, n.post("/labels", `{"labels":[{"fraud":true}]}`)).Detail, "labels[0]")
}

func TestOfTwoAnalystsOneWinsAndTheOtherIsTold(t *testing.T) {
	s, n := running(t)
	scored := n.score(`"id":"x","customer":"a","price":1000`)
	n.score(`"id":"old","customer":"a","price":1000,"history":true`)
	assert.Len(t, get[pageJSON[orderJSON]](n, "/orders?status=review&live=true").Items, 1)

	replies := make([]response, 8)
	var all sync.WaitGroup
	for i := range replies {
		all.Go(func() {
			replies[i], _ = n.try(http.MethodPost, "/orders/x/review",
				fmt.Sprintf(`{"decision":"approve","by":"analyst %d","note":"Known customer"}`, i))
		})
	}
	all.Wait()
	winner := slices.IndexFunc(replies, func(r response) bool { return r.status == http.StatusOK })
	require.GreaterOrEqual(t, winner, 0)
	for _, r := range slices.Delete(replies, winner, winner+1) {
		assert.Contains(t, expect[problemJSON](n, 409, r).Detail, fmt.Sprintf("analyst %d has already decided to approve", winner))
	}
	decided := get[orderJSON](n, "/orders/x")
	assert.Equal(t, []any{"confirmed", "review", scored.Score}, []any{decided.Status, decided.Verdict, decided.Score})
	assert.Equal(t, map[string]int{"confirmed": 1, "review": 1, "declined": 0}, n.settle(2, 0).ByStatus)
	expect[problemJSON](n, 409, n.post("/orders/old/review", `{"decision":"approve"}`))
	expect[problemJSON](n, 404, n.post("/orders/none/review", `{"decision":"approve"}`))

	eventually(t, "the review is announced", func() bool { return len(s.records("orders.decided")) == 3 })
	events := s.records("orders.decided")
	assert.Regexp(t, `"type":"order.reviewed","sequence":2,.*"status":"confirmed","verdict":"review".*"note":"Known customer"`,
		string(events[2].Value))

	// A restore loses the decision, and the repair brings it back.
	s.exec(`UPDATE orders SET status = verdict, review = NULL WHERE id = 'x'; SELECT count_orders(-1, 1, 0)`)
	assert.Contains(t, n.cli("verify", "--repair"), "missing_review")
	assert.Equal(t, decided, get[orderJSON](n, "/orders/x"))
}

func TestShadowRulesAreCountedAndFailingRulesSendToReview(t *testing.T) {
	_, n := running(t)
	n.applyRules(`
rules:
  - {name: trial, when: amount > 5, action: decline, points: 500, shadow: true}
  - {name: minor, when: attributes.age < 18, action: decline}
thresholds: {review: 50}`)
	watched := n.score(`"id":"x","customer":"a","price":10,"attributes":{"age":30}`)
	assert.Equal(t, []any{"confirmed", 0, "[]"}, []any{watched.Status, watched.Score, string(watched.Reasons)})
	assert.Equal(t, "trial", get[struct{ Shadow []struct{ Rule string } }](n, "/orders/x").Shadow[0].Rule)

	failed := n.score(`"customer":"a","price":1,"attributes":{"age":"twelve"}`)
	assert.Equal(t, "review", failed.Status)
	assert.Contains(t, string(failed.Reasons), "The rule failed: attributes.age is text, not a number")
	assert.Equal(t, "{2 2 true [{trial true 1} {minor false 1}]}", fmt.Sprint(get[versionJSON](n, "/rules/live")))

	assert.Contains(t, expect[problemJSON](n, 422,
		n.post("/rules", `{"source":"rules:\n  - {name: a, when: amont > 1, points: 1}"}`)).Detail, "line 2")
	assert.Equal(t, 1, expect[versionJSON](n, 200, n.post("/rules/rollback", "")).Version)
	expect[problemJSON](n, 409, n.post("/rules/rollback", ""))
	expect[problemJSON](n, 404, n.post("/rules/rollback", `{"to":9}`))
	assert.Len(t, get[pageJSON[versionJSON]](n, "/rules").Items, 2)
}

func TestRulesSwitchUnderLoadWithNoHalfFilledFeature(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	nodes := []*node{s.serve(), s.serve(), s.serve()}
	n := nodes[0]
	// Each version counts every order, by an entity that the other does not keep.
	const order = `{"customer":"c%d","price":1,"ip":"203.0.113.7","merchant":"m","created_at":"2026-01-01T00:00:00Z"}`
	byMerchant := "features:\n  by_merchant: {by: merchant, window: 1h, agg: count}\n"
	n.post("/orders/batch", lines(6000, order), wait)

	var sent atomic.Int64
	var stop atomic.Bool
	var senders sync.WaitGroup
	for _, n := range nodes {
		senders.Go(func() {
			for i := 0; i < 2000 && !stop.Load(); i++ {
				r, err := n.try(http.MethodPost, "/orders/batch", lines(50, order), wait)
				assert.True(t, err == nil && r.status == http.StatusOK && !strings.Contains(string(r.body), `"status":202`))
				sent.Add(50)
			}
		})
	}
	for _, change := range []func(){
		func() { n.applyRules(byMerchant) },
		func() { nodes[1].tell("/rules/rollback", "") },
		func() { nodes[2].tell("/rules/rollback", `{"to":2}`) },
	} {
		change()
		before := sent.Load()
		eventually(t, "more orders are scored", func() bool { return sent.Load() > before+300 })
	}
	stop.Store(true)
	senders.Wait()

	total := 6000 + int(sent.Load())
	n.settle(total, 0)
	// As across any rebuild, the orders in flight may repeat or skip a count. No others may.
	const inFlight, switches = 150, 3
	counts := query[int](s, `SELECT (features->>(ARRAY['ip_orders', 'by_merchant'])[rules_version])::int FROM orders ORDER BY 1`)
	for i, count := range counts {
		require.InDelta(t, i+1, count, inFlight)
	}
	assert.GreaterOrEqual(t, len(slices.Compact(counts)), total-switches*inFlight)
	assert.Equal(t, json.Number(fmt.Sprint(total+1)), n.score(order[1:len(order)-1], 0).Features["by_merchant"])
	rebuilds := 0.0
	for _, n := range nodes {
		rebuilds += n.metric("sluice_window_rebuilds_total")
	}
	assert.Equal(t, 1.0, rebuilds, "scoring never stopped for a rebuild after the first")
	assert.Equal(t, 2, s.serve().score(`"customer":"a","price":1`).RulesVersion, "a restart with the same file undoes nothing")
}

func TestListsTakeEffectOnEveryWorkerAtOnce(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	n := s.serve("--roles=api")
	s.serve("--roles=score")
	status := func(members string) string { return n.score(`"customer":"a","price":1,%s`, members).Status }
	assert.Equal(t, "confirmed", status(`"email":"ann@example.com"`))

	assert.JSONEq(t, `{"changed":6,"refused":[{"index":6,"error":"value must be an IP address, or a range such as 203.0.113.0/24"}]}`,
		n.tell("/lists", `{"entries":[
		{"list":"block","field":"email","value":"Ann+x@Example.com","note":"Chargebacks"},
		{"list":"block","field":"card","value":"4242 4242 4242 4242"},
		{"list":"block","field":"ip","value":"203.0.113.9/24"},
		{"list":"block","field":"ip","value":"2001:db8::1"},
		{"list":"block","field":"device","value":"old","expires_at":"2020-01-01T00:00:00Z"},
		{"list":"allow","field":"customer","value":"vip"},
		{"list":"block","field":"ip","value":"203.0.113"}]}`))
	for members, want := range map[string]string{
		`"email":"ann@example.com"`: "declined", `"card":"4242424242424242"`: "declined", `"device":"old"`: "confirmed",
		`"ip":"::ffff:203.0.113.200"`: "declined", `"ip":"203.0.114.1"`: "confirmed", `"ip":"2001:db8::2"`: "declined",
	} {
		assert.Equal(t, want, status(members), members)
	}
	vip := n.score(`"customer":"vip","price":9000`)
	assert.Equal(t, "confirmed", vip.Status)
	assert.Contains(t, string(vip.Reasons), "The customer is on the allow list")

	page := get[pageJSON[json.RawMessage]](n, "/lists?list=block&limit=3")
	assert.NotContains(t, fmt.Sprintf("%s", page.Items), "4242")
	assert.Len(t, get[pageJSON[json.RawMessage]](n, "/lists?list=block&cursor="+page.NextCursor).Items, 1)
	n.tell("/lists/remove", `{"entries":[{"field":"email","value":"ann@example.com"}]}`)
	assert.Equal(t, "confirmed", status(`"email":"ann@example.com"`))
}
