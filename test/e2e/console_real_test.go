//go:build real

package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var controlEnter = chromedp.KeyEvent(kb.Enter, chromedp.KeyModifiers(chromedp.ModifierCtrl))

func TestAnAnalystSignsInAndWorksTheQueueByKeyboard(t *testing.T) {
	s, n := running(t)
	for _, id := range []string{"old", "middle", "new"} {
		n.score(`"id":%q,"customer":"c-%[1]s","card":"card-%[1]s","ip":"203.0.113.7","price":2000`, id)
	}
	b := n.browser()

	b.open("/console/review")
	require.Equal(t, "/sign-in?next=%2Fconsole%2Freview", b.address())
	b.load(fill("[name=key]", s.newKey("ingest")), press(kb.Enter))
	b.refused(http.StatusForbidden)
	assert.Contains(t, b.text("[role=alert]"), "needs the role analyst")
	key := s.newKey("analyst")
	name := get[struct{ Name string }](n, "/session", "Authorization: Bearer "+key).Name
	b.load(fill("[name=key]", key), press(kb.Enter))
	require.Equal(t, "/console/review", b.address())
	assert.Equal(t, "3", b.text("#count-review"))
	assert.Contains(t, b.text("main"), "Sent to review, as its score of 60 reached 50.")
	assert.Contains(t, b.text(".reasons"), "large: amount >= 1000 amount 2000 +60")
	assert.Contains(t, b.text("main table"), "c-old", "another order from the address")

	b.load(press("j"))
	// The note holds the keys that decide, which must stay letters while it is typed.
	b.load(shortcut("n"), press("a bad card"), press(kb.Escape), press("fb"), press("d"))
	assert.Equal(t, "Order middle: declined, labelled fraud, card blocked.", b.text(".notice:not([hidden])"))
	assert.Equal(t, "/console/review?id=old", b.address())
	assert.Equal(t, []string{"declined by " + name + ": a bad card"},
		query[string](s, `SELECT format('%s by %s: %s', status, review->>'by', review->>'note') FROM orders WHERE id = 'middle'`))
	assert.Equal(t, []string{"middle"}, query[string](s, `SELECT order_id FROM labels WHERE fraud`))
	assert.Equal(t, "declined", n.score(`"customer":"other","card":"card-middle","price":1`).Status)

	expect[struct{}](n, http.StatusOK, n.post("/orders/old/review", `{"decision":"approve"}`))
	b.load(press("b"), press("d"))
	b.refused(http.StatusConflict)
	assert.Contains(t, b.text("[role=alert]"), "has already decided to approve")
	assert.Equal(t, []string{"card-middle"}, query[string](s, `SELECT value FROM list_entries`), "a lost race blocks nothing")

	b.load(press("j"))
	b.load(press("a"))
	assert.Contains(t, b.text("main"), "The queue is empty")
	assert.Equal(t, "confirmed", get[orderJSON](n, "/orders/new").Status)

	b.load(shortcut("/"), press("203.0.113.7"), press(kb.Enter))
	assert.Equal(t, "/console/orders?ip=203.0.113.7", b.address())
	b.load(press("jj"), press(kb.Enter))
	assert.Equal(t, "/console/orders/middle", b.address())

	b.load(press("gh"))
	assert.Equal(t, "4", b.text(".tiles a:first-child b"))
	n.score(`"customer":"late","price":9000`)
	b.await(".tiles a:first-child b", "5")
	b.await(".feed", "A huge order")

	b.load(press("gw"))
	assert.Contains(t, b.text("fieldset:disabled"), "needs a key with the admin role")
	b.load(click(".side footer form button"))
	b.open("/")
	assert.Equal(t, "/sign-in?next=%2F", b.address())
}

func TestARuleIsMendedBacktestedAppliedShadowedAndRolledBack(t *testing.T) {
	s, n := running(t)
	for i, price := range []int{10, 20, 600, 700} {
		n.score(`"id":"o%d","customer":"c","price":%d`, i, price)
		expect[struct{}](n, http.StatusOK, n.post(fmt.Sprintf("/orders/o%d/label", i), fmt.Sprintf(`{"fraud":%t}`, price > 500)))
	}
	b := n.browser()
	b.signIn(s.newKey("analyst"))
	b.load(press("gr"))
	b.load(press("e"))

	b.do(fill("textarea", strings.Replace(countingRules, "amount >= 1000", "amuont >= 500", 1)))
	b.await("#L8.bad", `did you mean "amount"?`)
	draft := strings.Replace(countingRules, "amount >= 1000", "amount >= 500", 1)
	b.do(fill("textarea", draft))
	b.await("#findings", "No mistakes")

	b.load(controlEnter)
	assert.Contains(t, b.text("#result .tiles"), "Fraud stopped$1,300.00")
	assert.Contains(t, b.text("#changes tbody"), "Confirmed → Review 220")
	assert.Equal(t, "2", b.count("#result .chart"))
	assert.Equal(t, 1, n.score(`"customer":"c","price":600`).RulesVersion, "a backtest changes nothing")

	b.load(click("[value=confirm]"))
	assert.Equal(t, "- {name: large, when: amount >= 500, points: 60, reason: A large order}", b.text(".diff .added"))
	b.load(click("[value=apply]"))
	assert.Equal(t, []string{draft}, query[string](s, `SELECT source FROM rule_versions WHERE version = 2`))
	assert.Equal(t, "review", n.score(`"customer":"c","price":600`).Status)

	b.load(click(`a[href*="shadow=large"]`))
	b.load(click("[value=apply]"))
	assert.Equal(t, "confirmed", n.score(`"customer":"c","price":600`).Status)

	b.load(click(`a[href*="enforce=large"]`))
	expect[struct{}](n, http.StatusOK, n.post("/rules/rollback", `{"to":1}`))
	b.load(click("[value=apply]"))
	b.refused(http.StatusConflict)
	assert.Contains(t, b.text("[role=alert]"), "Version 1 went live meanwhile")

	b.open("/console/rules/2")
	b.load(click(".top form button"))
	assert.Equal(t, 2, n.score(`"customer":"c","price":600`).RulesVersion)

	report := filepath.Join(s.dir, "report.html")
	n.cli("backtest", "--rules", s.file("draft.yaml", draft), "--report", report)
	b.load(chromedp.Navigate("file://" + report))
	assert.Equal(t, "2", b.count(".chart"))
	assert.Equal(t, "grid", b.evaluate(`getComputedStyle(document.querySelector('.tiles')).display`), "its own style applies")
}

func TestADeadLetterIsEditedAndReplayedAndTheRestDiscarded(t *testing.T) {
	s, n := running(t)
	s.produce(record("a", `{"id":"mend-me","customer":"Alice","price":-5}`))
	n.settle(0, 1)
	s.produce(record("b", `{"price":1}`), record("c", `{"price":2}`))
	n.settle(0, 3)
	b := n.browser()
	b.signIn(s.key)
	b.load(press("gd"))
	require.Equal(t, "2", b.count(`a.row[href*="error="]`), "causes")

	b.load(click(`a.row[href$="/dead-letters/1"]`))
	b.load(fill("textarea", `{"id":"mend-me","customer":"Alice","price":5}`), controlEnter)
	assert.Equal(t, "Replayed", b.text("#state"))
	assert.Equal(t, "5", get[orderJSON](n, "/orders/mend-me", wait).Price.String())
	assert.Contains(t, b.text("main pre"), `"price":-5`, "the original is kept")

	b.load(press("gd"))
	b.load(click(`a.row[href*="error="]`))
	b.load(click(`a[href*="confirm=discard"]`))
	assert.Equal(t, "Discard 2 dead letters?", b.text(".ask h2"))
	s.produce(record("d", `{"price":3}`))
	n.settle(1, 3)
	b.load(click(".ask button"))
	assert.Equal(t, "Discarded 2 dead letters.", b.text(".notice:not([hidden])"))
	left := n.letters("")
	require.Len(t, left, 1, "one that came after the count is left alone")
	assert.Equal(t, `{"price":3}`, string(left[0].Payload))
}

func TestMarkupShowsAsTextOnEveryPage(t *testing.T) {
	s, n := running(t)
	markup := func(place string) string { return `</textarea>"'><img src=x id=planted>` + place }
	expect[struct{}](n, http.StatusOK, n.post("/rules", fmt.Sprintf(`{"source":%q}`, fmt.Sprintf(
		"rules:\n  - {name: %q, when: 'product != \"<b id=planted>\"', points: 60, reason: %q}\nthresholds: {review: 50}\n",
		markup("rule"), markup("reason")))))
	fields := []string{"customer", "product", "merchant", "card", "email", "device", "country"}
	members := fmt.Sprintf(`"price":1,"attributes":{%q:%q}`, markup("name"), markup("value"))
	for _, field := range fields {
		members += fmt.Sprintf(`,%q:%q`, field, markup(field))
	}
	id := url.PathEscape(markup("id"))
	n.score(`"id":%q,%s`, markup("id"), members)
	n.score(`"id":%q,%s`, markup("waiting"), members)
	expect[struct{}](n, http.StatusOK, n.post("/orders/"+id+"/outcome", fmt.Sprintf(`{"result":"refused","code":%q}`, markup("code"))))
	expect[struct{}](n, http.StatusCreated, n.post("/wallets", fmt.Sprintf(`{"id":%q,"currency":"USD"}`, markup("wallet"))))
	s.produce(record(markup("key"), markup("payload")))
	n.settle(2, 1)

	b := n.browser()
	b.signIn(s.key)
	shows := func(places ...string) {
		t.Helper()
		require.Equal(t, "0", b.count("#planted, img"), b.address())
		text := b.text("main")
		for _, place := range places {
			assert.Contains(t, text, markup(place), b.address())
		}
	}
	b.open("/console/orders/" + id)
	b.load(fill("[name=note]", markup("note")), click("[name=block][type=checkbox]"), click("[value=decline]"))
	shows(append(fields, "id", "name", "value", "rule", "reason", "note", "code")...)
	eventually(t, "the trail has the block", func() bool {
		return len(query[int](s, `SELECT 1 FROM audit.events WHERE action = 'lists.add'`)) > 0
	})
	for path, places := range map[string][]string{
		"/":                       {"rule", "reason", "customer"},
		"/console/orders":         {"customer", "reason"},
		"/console/review":         append(fields, "waiting"),
		"/console/rules":          {"rule", "reason"},
		"/console/lists":          {"card", "id"},
		"/console/dead-letters":   nil,
		"/console/dead-letters/1": {"key", "payload"},
		"/console/pipeline":       nil,
		"/console/audit":          {"id", "card"},
		"/console/wallets":        {"wallet"},
		"/console/wallets/" + url.PathEscape(markup("wallet")):   {"wallet"},
		"/console/search?q=" + url.QueryEscape(markup("device")): {"device", "customer"},
	} {
		b.open(path)
		shows(places...)
	}
	b.open("/console/rules/edit")
	b.load(click("[value=backtest]"))
	assert.Contains(t, b.text("#result"), markup("rule"))
	shows()
}
