//go:build real

package upgrade

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/rig"
)

func TestUpgradeKeepsEverything(t *testing.T) {
	t.Parallel()
	for name, install := range map[string]func(*testing.T) *installation{
		"dev": inDevFolder, "serve": onServers, "serve-without-card-key": onServersWithoutCardKey,
	} {
		eachRelease(t, name, func(t *testing.T, released rig.Program) {
			s := fill(install(t), released)
			s.start(current, s.httpProvider()...)

			s.checkUnreadOrdersAreScored()
			s.checkReadings()
			assert.Contains(t, s.verify(), "No differences")
			s.checkSearch()
			s.checkRepeats()
			s.checkWallets()
			s.checkEntitiesCountAndBlock()
			s.checkLists()
			s.checkFeedback()
			s.checkKeys()
			s.checkPendingWorkCompletesOnce()
			assert.Contains(t, s.verify(), "No differences")
		})
	}
}

// takeReadings records what the release answers.
func (s *shop) takeReadings() {
	s.listed = s.listEntries()
	s.record([]reading{
		{path: "/orders?limit=1000", grows: true},
		{path: "/payments?status=completed&limit=1000", grows: true},
		{path: "/payments?status=pending", changes: []string{"asks"}},
		{path: "/audit?limit=1000", grows: true},
		{path: s.deliveries("up"), grows: true},
		{path: "/rules", changes: []string{"orders"}},
		{path: "/rules/live", changes: []string{"orders"}},
	}...)
	paths := []string{
		"/orders?status=review&live=true", "/orders?customer=regular", "/orders?merchant=m-1", "/orders?until=2020-01-01T00:00:00Z",
		"/orders?customer=erased@example.org", "/orders?card=tok_erased", "/waiting", "/rules/1", "/rules/3",
		"/dead-letters?state=all", "/dead-letters/causes", "/payments?status=held", "/payments?status=refused",
		"/wallets", "/wallets/Alice/statement", "/wallets/Bob/statement", "/webhooks", "/keys",
	}
	for _, order := range items[scored](s.installation, "/orders?limit=1000") {
		paths = append(paths, "/orders/"+order.ID)
	}
	for _, id := range []string{"whole", "approved", "wallet-paid", "letter-edited", "erased"} {
		paths = append(paths, "/orders/"+id+"/timeline")
	}
	for _, letter := range items[struct{ ID int }](s.installation, "/dead-letters?state=all") {
		paths = append(paths, fmt.Sprint("/dead-letters/", letter.ID))
	}
	for _, path := range paths {
		s.record(reading{path: path})
	}
}

func (s *shop) record(readings ...reading) {
	for _, r := range readings {
		r.before, r.fingerprints = s.readJSON(r.path), s.hasCardKey
		s.readings = append(s.readings, r)
	}
}

func (s *shop) checkReadings() {
	for _, r := range s.readings {
		for _, difference := range r.differences("", r.before, s.readJSON(r.path)) {
			s.Errorf("GET %s: %s", r.path, difference)
		}
	}
}

func (s *shop) checkUnreadOrdersAreScored() {
	for i, id := range []string{"in-flight", "unread-token", "unread-direct"} {
		order := decode[scored](s.installation, s.must(http.MethodGet, "/orders/"+id, "", waitForVerdict))
		assert.True(s, i == 0 || order.ScoredAt.After(s.stoppedAt), "%s was to be left for the new version", id)
		assert.Equal(s, json.Number(fmt.Sprint(i+1)), order.Features["customer_orders"], id)
		s.awaitPayment(id, "completed")
	}
	s.settle()
}

func (s *shop) search(field, value string) (ids []string) {
	for _, order := range items[scored](s.installation, "/orders?"+field+"="+url.QueryEscape(value)) {
		ids = append(ids, order.ID)
	}
	return ids
}

func (s *shop) checkSearch() {
	for i, e := range s.entities {
		for _, value := range e.spellings() {
			assert.Equal(s, []string{fmt.Sprint("entity-", i)}, s.search(e.field, value), "search by %s %+q", e.field, value)
		}
	}
}

func (s *shop) checkRepeats() {
	stored := func() int { return decode[struct{ Orders int }](s.installation, s.get("/stats")).Orders }
	before := stored()
	assert.Len(s, items[scored](s.installation, "/orders?limit=1000"), before, "/stats counts the rows")

	repeat := func(order, id string, headers ...string) {
		r := s.call(http.MethodPost, "/orders", order, append(headers, waitForVerdict)...)
		if assert.Equal(s, "true", r.header.Get("Idempotent-Replayed"), "%s is a repeat: %s", order, r.body) {
			first, again := decode[scored](s.installation, s.get("/orders/"+id)), decode[scored](s.installation, r)
			assert.Equal(s, first.ID, again.ID)
			assert.Equal(s, first.ScoredAt, again.ScoredAt, id)
		}
	}
	for _, order := range s.orders {
		repeat(order, s.idOf(order))
	}
	repeat(keyedOrder, s.keyedOrderID, "Idempotency-Key: order-1")
	other := s.call(http.MethodPost, "/orders", `{"id":"whole","customer":"regular","price":2}`)
	assert.Equal(s, http.StatusUnprocessableEntity, other.status, "another order under an old id")

	// A repeat that comes through Kafka is no dead letter either.
	letters := len(items[struct{}](s.installation, "/dead-letters"))
	for i, e := range s.entities {
		if e.field == "card" {
			s.produce("repeat", orderWith(fmt.Sprint("entity-", i), e.field, e.value))
		}
	}
	s.settle()
	assert.Len(s, items[struct{}](s.installation, "/dead-letters"), letters)
	assert.Equal(s, before, stored())
	assert.Empty(s, s.search("customer", "erased@example.org"))
}

func (s *shop) checkWallets() {
	s.post("/wallets/Alice/deposits", deposit, "Idempotency-Key: deposit-1") // a repeat
	assert.Equal(s, json.Number("80.25"), decode[struct{ Balance json.Number }](s.installation, s.get("/wallets/Alice")).Balance)
}

func isBlocked(order scored) bool {
	return order.Status == "declined" && slices.Contains(order.Reasons, struct{ Rule string }{"block-list"})
}

func (s *shop) checkEntitiesCountAndBlock() {
	for i, e := range s.entities {
		for n, value := range e.spellings() {
			order := s.score(orderWith(fmt.Sprint("again-", i, "-", n), e.field, value))
			assert.Equal(s, json.Number(fmt.Sprint(n+2)), order.Features[e.field+"_orders"], "the window of %s %+q", e.field, value)
			assert.True(s, isBlocked(order), "the block of %s %+q", e.field, value)
		}
	}
	stranger := s.score(orderWith("stranger-again", "ip", "64:ff9b::203.0.113.10"))
	assert.Equal(s, json.Number("2"), stranger.Features["ip_orders"], "NAT64 addresses have a window each")
	assert.False(s, isBlocked(stranger))
}

// withoutRespeltValues blanks the values that this version may spell anew. Their notes still tell them apart.
func (s *shop) withoutRespeltValues(entries []listEntry) []listEntry {
	for n, e := range s.entities {
		i := slices.IndexFunc(entries, func(entry listEntry) bool { return entry.Note == fmt.Sprint("Entity ", n) })
		if i >= 0 && (e.same != "" || s.hasCardKey && e.field == "card" && cardNumber.MatchString(e.value)) {
			entries[i].Value = ""
		}
	}
	return entries
}

func (s *shop) checkLists() {
	assert.ElementsMatch(s, s.withoutRespeltValues(s.listed), s.withoutRespeltValues(s.listEntries()))
	assert.True(s, isBlocked(s.score(orderWith("in-range", "ip", "192.0.2.77"))))
	assert.False(s, isBlocked(s.score(orderWith("forgiven", "device", "forgiven"))))
	assert.Equal(s, "confirmed", s.score(`{"customer":"vip","price":5000}`).Status)
	assert.Equal(s, "confirmed", s.score(`{"customer":"v2","email":"VIP@example.com","price":5000}`).Status)

	// Each entry can be removed by the value that is shown for it.
	var shown []listEntry
	for _, entry := range s.listEntries() {
		shown = append(shown, listEntry{Field: entry.Field, Value: entry.Value})
	}
	s.post("/lists/remove", `{"entries":`+toJSON(shown)+`}`)
	assert.Empty(s, s.listEntries())
	for i, e := range s.entities {
		assert.False(s, isBlocked(s.score(orderWith(fmt.Sprint("unblocked-", i), e.field, e.value))), "%s %+q", e.field, e.value)
	}
}

func (s *shop) checkFeedback() {
	next := s.score(`{"customer":"regular","price":1,"card":"4242424242424241"}`)
	assert.Equal(s, 2, next.RulesVersion)
	for feature, want := range map[string]json.Number{
		"customer_orders": "7", "cards": "2", "spent": "8110", // all but the ancient order
		"declines": "2", "frauds": "2", "refusals": "1",
	} {
		assert.Equal(s, want, next.Features[feature], feature)
	}
	assert.Equal(s, json.Number("1"), s.score(orderWith("newcomer", "customer", "erased@example.org")).Features["customer_orders"])

	// The labels that matched nothing find their orders.
	s.score(`{"id":"not-yet-sent","customer":"late","price":1}`)
	s.score(`{"id":"disputed","customer":"late","price":1}`)
	s.post("/orders/disputed/outcome", `{"result":"authorized","reference":"ch_unknown"}`)
	for _, id := range []string{"not-yet-sent", "disputed"} {
		label := decode[scored](s.installation, s.get("/orders/"+id)).Label
		assert.True(s, label != nil && label.Fraud, "%s is labelled as a fraud", id)
	}
	assert.Equal(s, json.Number("2"), s.score(`{"customer":"late","price":1}`).Features["frauds"])
}

func (s *shop) checkKeys() {
	if s.command == "dev" {
		return // it asks for none
	}
	status := func(path string, headers ...string) int { return s.call(http.MethodGet, path, "", headers...).status }
	assert.Equal(s, http.StatusOK, status("/orders/whole", "Authorization: Bearer "+s.ingestKey))
	assert.Equal(s, http.StatusForbidden, status("/stats", "Authorization: Bearer "+s.ingestKey))
	assert.Equal(s, http.StatusUnauthorized, status("/stats", "Authorization: Bearer "+s.revokedKey))
	assert.Equal(s, http.StatusOK, status("/stats", "Authorization: ", "Cookie: "+s.cookie))
}

func (s *shop) checkPendingWorkCompletesOnce() {
	s.partners.recover()
	s.post("/payments/unanswered-held/resolve", `{"decision":"charge"}`)
	s.post("/orders/in-review/review", `{"decision":"approve"}`)
	s.replay(s.openLetter, `{"id":"letter-open","customer":"open","price":1}`)
	finished := []string{"unanswered-pending", "unanswered-held", "in-review", "letter-open"}
	for _, id := range finished {
		s.awaitPayment(id, "completed")
	}
	s.settle()
	s.await("the webhooks are delivered", func() bool { return len(s.pendingDeliveries("down")) == 0 })

	charges := s.partners.chargesByOrder()
	for _, id := range finished {
		assert.Contains(s, charges, id)
	}
	for id, times := range charges {
		assert.Equal(s, 1, times, "charges of %s", id)
	}
	for _, id := range []string{"history", "declined", "rejected", "wallet-paid", "wallet-refused"} {
		assert.NotContains(s, charges, id)
	}
	for _, d := range s.undelivered {
		require.Contains(s, s.partners.deliveriesByEvent("down"), d.EventID)
	}
	for receiver := range s.receivers {
		for event, times := range s.partners.deliveriesByEvent(receiver) {
			assert.Equal(s, 1, times, "deliveries of %s to the receiver %q", event, receiver)
		}
	}
}
