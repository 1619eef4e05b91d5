package e2e

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

type erasureJSON struct {
	DryRun          bool `json:"dry_run"`
	Orders          int
	DeadLetters     int `json:"dead_letters"`
	OpenDeadLetters int `json:"open_dead_letters"`
	Webhooks        int `json:"undelivered_webhooks"`
	Left            leftJSON
}

type leftJSON struct {
	InReview int `json:"in_review"`
	Unpaid   int
	InKafka  int `json:"in_kafka"`
	Examples []string
}

// personal fills every field that may say who someone is, each with the word "secret".
const personal = `"customer":"zelda@example.org","product":"secret-product","merchant":"secret-shop","card":"secret-card",
	"email":"secret@example.org","device":"secret-device","country":"secret-land","ip":"203.0.113.9","attributes":{"street":"secret-street"}`

func (n *node) erasure(code int, args ...string) (e erasureJSON) {
	n.t.Helper()
	require.NoError(n.t, json.Unmarshal([]byte(n.system.exits(code, n.program, append(args, "--json")...)), &e))
	return e
}

// tablesWith names each table that holds the word anywhere, as text or as bytes.
func (s *system) tablesWith(word string) (found []string) {
	s.Helper()
	for _, table := range query[string](s, `SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname NOT IN `+
		`('pg_catalog', 'information_schema') AND schemaname NOT LIKE 'pg_temp%' ORDER BY 1`) {
		sql := `SELECT count(*) FROM ` + table + ` t WHERE strpos(lower(t::text), $1) > 0 OR strpos(t::text, $2) > 0`
		if query[int](s, sql, word, hex.EncodeToString([]byte(word)))[0] > 0 {
			found = append(found, table)
		}
	}
	return found
}

// rewindAll stops the node, moves every group to the start, empties Redis, and returns a node that has caught up.
func (s *system) rewindAll(n *node, flags ...string) *node {
	s.Helper()
	require.NoError(s, n.Stop())
	groups := func() (own []groupJSON) {
		var page pageJSON[groupJSON]
		require.NoError(s, json.Unmarshal([]byte(s.exits(0, s.kafkaOnly(), "groups", "--json")), &page))
		for _, g := range page.Items {
			if g.Own && len(g.Partitions) > 0 {
				own = append(own, g)
			}
		}
		return own
	}
	for _, g := range groups() {
		s.exits(0, s.kafkaOnly(), "groups", "seek", g.Name, "--to=start")
	}
	require.NoError(s, s.redisClient().FlushAll(s.Context()).Err())
	n = s.serve(flags...)
	eventually(s.T, "every group has caught up", func() bool {
		lag := 0
		for _, g := range groups() {
			lag += g.Lag
		}
		return lag == 0
	})
	return n
}

func TestNothingBringsAnErasedCustomerBack(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	n := s.serve(byWallet)
	hook := n.addEndpoint(200, "")
	n.addEndpoint(500, `"order.reviewed"`)
	n.fund("zelda@example.org", "USD", "5000")
	n.cli("lists", "add", "allow", "customer", "other")

	orders := map[string]string{"paid": `10`, "declined": `5000`, "approved": `1000`, "waiting": `1001`,
		"old": `1000,"history":true,"created_at":"2020-01-01T00:00:00Z"`}
	for id, price := range orders {
		n.score(`"id":%q,%s,"price":%s`, id, personal, price)
	}
	n.score(`"id":"respelt","customer":"Zelda+shop@Example.org","price":6000`)
	bystander := n.score(`"id":"bystander","customer":"other","price":1,"ip":"203.0.113.9"`)
	assert.Equal(t, json.Number("5"), bystander.Features["ip_orders"])
	expect[orderJSON](n, 200, n.post("/orders/approved/review", `{"decision":"approve","note":"secret-note"}`))
	n.post("/orders/paid/outcome", `{"result":"authorized","reference":"secret-reference"}`)
	n.post("/orders/paid/label", `{"fraud":true}`)
	for _, id := range []string{"paid", "approved", "bystander"} {
		n.paid(id)
	}

	// One letter is open, one was repaired by an edit, one has failed again and would
	// succeed now, and one has her key but is someone else's.
	s.refuse("secret-refused")
	s.produce(
		&kgo.Record{Key: []byte("k"), Value: []byte(`{"customer":"zelda@example.org","product":"secret-cut`),
			Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("secret")}}},
		record("k", `{"id":"edited","product":"secret-nameless","price":6000}`),
		record("k", `{"id":"twice","customer":"zelda@example.org","product":"secret-refused","price":1}`),
		record("zelda@example.org", `{"id":"theirs","customer":"other","price":-1}`),
	)
	n.settle(7, 4)
	letters := map[string]string{}
	for _, l := range n.letters("") {
		letters[l.OrderID] = fmt.Sprint("/dead-letters/", l.ID)
	}
	const edited = `{"id":"edited","customer":"zelda@example.org","product":"secret-nameless","price":6000}`
	edit := base64.StdEncoding.EncodeToString([]byte(edited))
	expect[letterJSON](n, 200, n.post(letters["edited"]+"/replay", `{"payload_base64":"`+edit+`"}`))
	expect[letterJSON](n, 200, n.post(letters["twice"]+"/replay", ""))
	n.settle(8, 3)
	s.stopRefusing()
	hook.await(t, 7+1+3)
	s.awaitCount(1, `notify.deliveries WHERE state <> 'delivered'`)

	erase := []string{"erase", "--customer=ZELDA@example.org", "--account=zelda+shop@example.org"}
	expected := erasureJSON{DryRun: true, Orders: 6, DeadLetters: 3, OpenDeadLetters: 2, Webhooks: 1,
		Left: leftJSON{InReview: 1, Examples: []string{"waiting"}}}
	whole := s.tablesWith("secret-")
	assert.Subset(t, whole, []string{"public.orders", "public.outcomes", "public.dead_letters", "notify.events"})
	assert.Equal(t, expected, n.erasure(0, append(erase, "--dry-run")...))
	assert.Contains(t, s.exits(1, n.program, erase...), "add --yes")
	assert.Equal(t, whole, s.tablesWith("secret-"))
	assert.Zero(t, s.count(`orders WHERE customer = ''`))

	expected.DryRun = false
	assert.Equal(t, expected, n.erasure(1, append(erase, "--yes")...))
	expect[orderJSON](n, 200, n.post("/orders/waiting/review", `{"decision":"decline"}`))
	hook.await(t, 12)
	s.awaitCount(12, `notify.deliveries WHERE state = 'delivered'`)
	assert.Equal(t, erasureJSON{Orders: 1, Webhooks: 1}, n.erasure(0, append(erase, "--yes")...))
	s.awaitCount(3, `audit.events WHERE action LIKE '%.erase'`)
	eventually(t, "the outbox is empty", func() bool { return s.count("outbox") == 0 })

	_, requests := hook.await(t, 0)
	mentions := func() (count int) {
		for _, r := range append(s.records("orders.decided"), s.records("payments")...) {
			count += strings.Count(string(r.Value), "zelda")
		}
		return count
	}
	announced, probes := mentions(), 0
	stillErased := func(when string) {
		t.Helper()
		assert.Empty(t, s.tablesWith("secret-"), when)
		// Her wallet is a money record, and the last letter is someone else's.
		assert.Equal(t, []string{"audit.events", "audit.subjects", "payments.entries", "payments.transfers",
			"payments.wallets", "public.dead_letters"}, s.tablesWith("zelda"), when)
		assert.Equal(t, 1, s.count(`dead_letters WHERE NOT erased`), when)
		assert.Zero(t, s.count(`audit.events e WHERE action NOT LIKE 'wallet.%' AND e::text ILIKE '%zelda%'`), when)
		assert.Zero(t, s.count(`labels`), when)
		assert.Equal(t, []string{"approved review confirmed", "declined declined declined", "edited declined declined",
			"old review review", "paid confirmed confirmed",
			"respelt declined declined", "waiting review declined"},
			query[string](s, `SELECT concat_ws(' ', id, verdict, status) FROM orders WHERE customer = '' ORDER BY id`), when)
		assert.Equal(t, "3990", n.balance("zelda@example.org"), when)
		assert.Equal(t, announced, mentions(), when)
		_, later := hook.await(t, 0)
		assert.Equal(t, requests+probes, later, when)

		probes++
		probe := n.score(`"customer":"probe","price":6000,"ip":"203.0.113.9"`)
		assert.Equal(t, json.Number(fmt.Sprint(1+probes)), probe.Features["ip_orders"], "%s: only the bystander and the probes count", when)
		hook.await(t, 12+probes)
		assert.Equal(t, map[string]int{"confirmed": 3, "review": 1, "declined": 4 + probes}, n.settle(8+probes, 1).ByStatus, when)
		assert.Empty(t, s.verify(0, s.program, "--repair").Differences, when)
	}
	stillErased("at once")

	left := get[orderJSON](n, "/orders/declined")
	assert.Equal(t, []any{"", "declined", 60, json.Number("5000")}, []any{left.Customer, left.Verdict, left.Score, left.Price})
	assert.Contains(t, string(left.Reasons), `"rule":"huge"`)
	assert.Equal(t, bystander, get[orderJSON](n, "/orders/bystander"))
	assert.Len(t, get[pageJSON[orderJSON]](n, "/orders").Items, 9)
	assert.Empty(t, get[pageJSON[orderJSON]](n, "/orders?card=secret-card").Items)
	assert.Equal(t, 2, n.backtest("--rules", s.file("same.yaml", countingRules)).All.Orders)

	for id, price := range orders {
		body := fmt.Sprintf(`{"id":%q,%s,"price":%s}`, id, personal, price)
		assert.Empty(t, expect[orderJSON](n, 201, n.post("/orders", body, wait)).Customer)
		s.produce(record("k", body))
	}
	expect[problemJSON](n, 422, n.post("/orders", `{"id":"paid","customer":"other","price":1}`))
	expect[problemJSON](n, 409, n.post(letters["twice"]+"/replay", `{"payload_base64":"`+edit+`"}`))
	assert.Contains(t, n.cli("dlq", "replay", "--state=discarded"), "0 dead letters replayed")
	n.settle(9, 1)
	stillErased("after repeats")

	n = s.rewindAll(n, byWallet)
	stillErased("after a rewind and a rebuild")
}

func TestErasureWaitsForOrdersInFlightAndLeavesThoseUnpaid(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	require.NoError(t, s.serve(byWallet).Stop()) // from now on, confirmed orders are owed
	n := s.serve("--roles=api,dead-letters")
	n.post("/orders/batch", lines(450, `{"id":"o%d","customer":"zelda","price":6000}`)+`{"id":"owed","customer":"zelda","price":1}`)
	erased := make(chan response)
	go func() {
		for {
			// Should the worker be slow to start, the erasure is refused, and changes nothing.
			if r, _ := n.try(http.MethodPost, "/privacy/erase", `{"customer":"zelda","confirm":true}`); r.status != http.StatusConflict {
				erased <- r
				return
			}
		}
	}()
	s.serve("--roles=score")
	assert.Equal(t, erasureJSON{Orders: 450, Left: leftJSON{Unpaid: 1, Examples: []string{"owed"}}}, expect[erasureJSON](n, 200, <-erased))

	// Neither the payments nor the audit trail have read anything yet.
	s.serve("--roles=payments,audit", byWallet)
	assert.Equal(t, "no_wallet", n.paid("owed").Code)
	assert.Equal(t, erasureJSON{Orders: 1}, n.erasure(0, "erase", "--customer=zelda", "--yes"))
	s.awaitCount(451, `audit.subjects WHERE subject LIKE 'order:%'`)
	assert.Empty(t, s.tablesWith("zelda"))

	expect[problemJSON](n, 422, n.post("/privacy/erase", `{"customer":" ","confirm":true}`))
	expect[problemJSON](n, 422, n.post("/privacy/expire", `{"before":"2999-01-01T00:00:00Z","confirm":true}`))
}

// drop has Kafka forget all that the topics hold.
func (s *system) drop(topics ...string) {
	s.awaitNoLag()
	admin := kadm.NewClient(s.kafka())
	for _, topic := range topics {
		ends, err := admin.ListEndOffsets(s.Context(), s.name(topic))
		require.NoError(s, err)
		_, err = admin.DeleteRecords(s.Context(), ends.Offsets())
		require.NoError(s, err)
	}
}

// age makes it as if the orders had been scored an hour ago, and the letters had failed years ago.
func (s *system) age() {
	s.exec(`UPDATE orders SET scored_at = scored_at - interval '1 hour'; UPDATE payments.charges SET at = at - interval '1 hour';
		UPDATE payments.providers SET since = since - interval '1 hour'; UPDATE dead_letters SET failed_at = '2020-01-01'`)
}

func TestExpiryDeletesOnlyWhatNoRewindBringsBack(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	n := s.serve(byWallet)
	hook := n.addEndpoint(200, "")
	n.fund("zelda@example.org", "USD", "100")
	daysAgo := func(days int) string { return time.Now().AddDate(0, 0, -days).Format(time.RFC3339) }
	const longAgo = `"history":true,"created_at":"2020-01-01T00:00:00Z"`
	paid := fmt.Sprintf(`"id":"gone-paid",%s,"price":10,"created_at":%q`, personal, daysAgo(100))
	n.score("%s", paid)
	n.post("/orders/gone-paid/outcome", `{"result":"authorized","reference":"secret-reference"}`)
	n.post("/orders/gone-paid/label", `{"fraud":true}`)
	n.score(`"id":"waiting","customer":"a","price":1000,"created_at":%q`, daysAgo(90))
	n.score(`"id":"windowed","customer":"b","price":6000,"created_at":%q`, daysAgo(20))
	n.score(`"id":"gone-erased","customer":"c","price":6000,%s`, longAgo)
	n.cli("erase", "--customer=c", "--yes")
	n.cli("import", s.file("history.csv", "id,created_at,customer,price\n"+lines(450, "gone-%d,2020-01-01,secret-buyer,1")))
	s.produce(record("k", `{"id":"gone-replayed","customer":"secret-buyer","price":-1}`))
	n.settle(454, 1)
	edit := base64.StdEncoding.EncodeToString([]byte(`{"id":"gone-replayed","customer":"secret-buyer","price":1000,` + longAgo + `}`))
	expect[letterJSON](n, 200, n.post(fmt.Sprint("/dead-letters/", n.letters("")[0].ID, "/replay"), `{"payload_base64":"`+edit+`"}`))
	s.produce(record("k", "still open"))
	n.settle(455, 1)
	n.paid("gone-paid")
	s.awaitCount(4, `notify.deliveries WHERE state = 'delivered'`)

	expires := func(orders, letters, inKafka int, why string) {
		t.Helper()
		expected := erasureJSON{DryRun: true, Orders: orders, DeadLetters: letters, Left: leftJSON{1, 0, inKafka, []string{"waiting"}}}
		require.Equal(t, expected, n.erasure(0, "expire", "--older-than=1d", "--dry-run"), why)
		expected.DryRun = false
		require.Equal(t, expected, n.erasure(0, "expire", "--older-than=1d", "--yes"), why)
	}
	assert.Contains(t, n.cli("expire", "--older-than=1d", "--dry-run"), "windows reach back")
	expires(0, 0, 453, "every topic holds them")
	s.age()
	s.drop("orders.decided", "payments")
	expires(0, 0, 453, "the orders and the replays hold them")
	n = s.rewindAll(n, byWallet)
	s.drop("orders")
	expires(1, 0, 452, "the rewind has announced all but the erased one anew")
	s.drop("orders.decided")
	expires(450, 0, 2, "a payment and a replay hold one each")
	s.drop("payments")
	s.exec(`UPDATE dead_letter_events SET at = '2020-01-01'`)
	expires(2, 1, 0, "nothing holds them")

	n = s.rewindAll(n, byWallet)
	assert.Empty(t, s.verify(0, s.program, "--repair").Differences)
	assert.Empty(t, s.tablesWith("secret-"))
	assert.Equal(t, []string{"payments.charges", "payments.transfers"}, slices.DeleteFunc(s.tablesWith("gone-"), func(table string) bool {
		return strings.HasPrefix(table, "audit.")
	}))
	assert.Equal(t, []string{"waiting", "windowed"}, query[string](s, `SELECT id FROM orders ORDER BY id`))
	for _, id := range []string{"gone-paid", "gone-erased", "gone-replayed"} {
		r, err := n.try(http.MethodGet, "/orders/"+id, "")
		require.NoError(t, err)
		assert.Equal(t, http.StatusNotFound, r.status, id)
	}
	assert.Equal(t, map[string]int{"confirmed": 0, "review": 1, "declined": 1}, n.settle(2, 1).ByStatus)
	_, requests := hook.await(t, 0)
	assert.Equal(t, 4, requests)

	// What is imported later is older than all that has expired, and the setting finds it too.
	n.score(`"id":"late","customer":"secret-late","price":1,"history":true,"created_at":"2019-01-01T00:00:00Z"`)
	s.age()
	s.drop("orders", "orders.decided")
	s.serve("--roles=api", "--expire-after=24h")
	s.awaitCount(1, `audit.events WHERE actor = 'expiry' AND action = 'order.expire'`)
	assert.Empty(t, s.tablesWith("secret-"))

	// An expired id is a new order, which is not charged. Her next one shows that payments have passed it.
	assert.Equal(t, "zelda@example.org", n.score("%s", paid).Customer)
	n.score(`"id":"next","customer":"zelda@example.org","price":1`)
	n.paid("next")
	assert.Equal(t, "89", n.balance("zelda@example.org"))
	s.awaitCount(1, `notify.deliveries WHERE order_id = 'gone-paid'`)
	assert.Equal(t, json.Number("6001"), n.score(`"customer":"b","price":1`).Features["spent"])
	assert.Empty(t, s.verify(0, s.program).Differences)
}
