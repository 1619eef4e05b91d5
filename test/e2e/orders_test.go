package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const alice = `{"customer":"Alice","product":"Mechanical Keyboard","quantity":1,"price":89.99}`

func TestAnOrderEndsAsOneRowAndOneEvent(t *testing.T) {
	s, n := running(t)
	reply := n.post("/orders", alice)
	placed := expect[orderJSON](n, http.StatusCreated, reply)
	assert.Equal(t, "placed", placed.Status)
	assert.Equal(t, "/orders/"+placed.ID, reply.header.Get("Location"))

	records := s.records("orders")
	require.Len(t, records, 1, "Kafka has the order by the time of the 201")
	assert.Equal(t, "Alice", string(records[0].Key))
	assert.Equal(t, strings.TrimSpace(string(reply.body)), string(records[0].Value))

	scored := get[json.RawMessage](n, "/orders/"+placed.ID, wait)
	assert.Equal(t, []string{placed.ID + " Alice Mechanical Keyboard 1 89.99 confirmed"},
		query[string](s, `SELECT concat_ws(' ', id, customer, product, quantity, price, status) FROM orders WHERE created_at = $1`,
			placed.CreatedAt))
	assert.Equal(t, map[string]int{"confirmed": 1, "review": 0, "declined": 0}, n.settle(1, 0).ByStatus)

	events := s.records("orders.decided")
	require.Len(t, events, 1)
	var event struct {
		EventID  string `json:"event_id"`
		Type     string
		Sequence int
		Order    json.RawMessage
	}
	require.NoError(t, json.Unmarshal(events[0].Value, &event))
	assert.Equal(t, "order.scored 1", fmt.Sprint(event.Type, " ", event.Sequence))
	assert.NotEmpty(t, event.EventID)
	assert.JSONEq(t, string(scored), string(event.Order))
}

func TestAVerdictExplainsItself(t *testing.T) {
	_, n := running(t)
	n.score(`"customer":"a","price":0.1`)
	large := n.score(`"customer":"a","price":"250.10","quantity":2,"currency":"eur"`)
	assert.Equal(t, "review", large.Status)
	assert.Equal(t, 60, large.Score)
	assert.Equal(t, map[string]json.Number{"spent": "1000.5"}, large.Features, "without an ip there is no ip_orders")
	assert.JSONEq(t, `[{"rule":"large","points":60,"reason":"A large order","values":{"amount":1000.4}}]`, string(large.Reasons))

	assert.Equal(t, "declined", n.score(`"customer":"b","price":5000`).Status)
	noRate := n.score(`"customer":"c","price":1,"currency":"SEK"`)
	assert.Equal(t, "review", noRate.Status)
	assert.Contains(t, string(noRate.Reasons), "SEK")
}

// burst places count orders at once from one address, and returns the counts that they saw.
func burst(t *testing.T, count int, nodes ...*node) (counts []int) {
	counts = make([]int, count)
	var all sync.WaitGroup
	for i := range counts {
		all.Go(func() {
			r, err := nodes[i%len(nodes)].try(http.MethodPost, "/orders", fmt.Sprintf(`{"customer":"c%d","price":1,"ip":"203.0.113.7"}`, i), wait)
			var o struct {
				Features struct {
					Count int `json:"ip_orders"`
				}
			}
			if assert.NoError(t, err) && assert.Equal(t, http.StatusCreated, r.status) && assert.NoError(t, json.Unmarshal(r.body, &o)) {
				counts[i] = o.Features.Count
			}
		})
	}
	all.Wait()
	slices.Sort(counts)
	return counts
}

func upTo(n int) (all []int) {
	for i := range n {
		all = append(all, i+1)
	}
	return all
}

func TestConcurrentOrdersSeeEachCountOnce(t *testing.T) {
	_, n := running(t)
	assert.Equal(t, upTo(200), burst(t, 200, n))
}

func TestThreeProcessesStartTogetherAndShareTheWindows(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	nodes := []*node{s.launch("serve"), s.launch("serve"), s.launch("serve")}
	for _, n := range nodes {
		n.ready()
	}
	for _, n := range nodes {
		eventually(t, "each process has one partition", func() bool { return len(n.partitions(s.name("orders"))) == 1 })
	}
	assert.Equal(t, upTo(200), burst(t, 200, nodes...))
	assert.Equal(t, []int{1}, query[int](s, `SELECT count(*) FROM rule_versions`))
}

// partitions reads from the log, which must be all JSON, what the node holds of a topic.
func (n *node) partitions(topic string) (held []int) {
	for line := range strings.Lines(n.Log()) {
		var entry struct {
			Msg, Topic string
			Partitions []int
		}
		if strings.HasSuffix(line, "\n") {
			require.NoError(n.t, json.Unmarshal([]byte(line), &entry), line)
		}
		if entry.Topic == topic && entry.Msg == "gained partitions" {
			held = entry.Partitions
		} else if entry.Topic == topic && entry.Msg == "lost partitions" {
			held = nil
		}
	}
	return held
}

func TestAWaitEndsWith202OrWithAnotherProcesssVerdict(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	api := s.serve("--roles=api")
	placed := expect[orderJSON](api, http.StatusAccepted, api.post("/orders", alice, "Prefer: wait=1"))
	assert.Equal(t, "placed", placed.Status)
	expect[problemJSON](api, http.StatusNotFound, api.do(http.MethodGet, "/orders/"+placed.ID, ""))
	assert.Equal(t, 1, *get[statsJSON](api, "/stats").Lag)

	worker := s.launch("serve", "--roles=score")
	assert.Equal(t, "confirmed", get[orderJSON](api, "/orders/"+placed.ID, wait).Status)
	expect[problemJSON](api, http.StatusNotFound, worker.ready().post("/orders", alice))
	assert.Contains(t, string(worker.do(http.MethodGet, "/metrics", "").body), `sluice_orders_scored_total{verdict="confirmed"} 1`)
}

func TestBadRequestsGetAProblemThatNamesTheCause(t *testing.T) {
	s, n := running(t)
	for _, c := range []struct {
		method, path, body string
		status             int
		says               string
	}{
		{"POST", "/orders", `{"price":-1,"colour":"red"}`, 422,
			"price must be zero or more; colour is not a field of an order; put your own data in attributes; customer is required"},
		{"POST", "/orders", `{"customer":`, 400, "not valid JSON"},
		{"POST", "/orders", ``, 400, "must be a JSON object"},
		{"POST", "/orders", `{"product":"` + strings.Repeat("x", 70_000) + `"}`, 413, "64 KiB"},
		{"POST", "/orders/batch", lines(10_001, `{"customer":"c%d","price":1}`), 413, "10,000"},
		{"POST", "/orders/batch", `[` + alice + `,`, 400, "after 1 orders"},
		{"POST", "/orders/batch", "\n", 400, "no orders"},
		{"GET", "/orders?stats=review", ``, 422, "stats"},
		{"GET", "/orders?limit=0", ``, 422, "limit"},
		{"GET", "/orders?cursor=x", ``, 422, "cursor"},
		{"GET", "/orders/%00", ``, 404, "no stored order"},
		{"GET", "/dead-letters?error=%00", ``, 422, "NUL"},
		{"GET", "/dead-letters/7", ``, 404, "no dead letter"},
		{"GET", "/nowhere", ``, 404, "no such route"},
		{"DELETE", "/orders", ``, 405, "no such route"},
	} {
		r := n.do(c.method, c.path, c.body)
		assert.Contains(t, expect[problemJSON](n, c.status, r).Detail, c.says, c.path)
		assert.Equal(t, "application/problem+json", r.header.Get("Content-Type"), c.path)
	}
	assert.Empty(t, s.records("orders"))
}

func TestABatchHasAResultForEachOrderAndKeepsACustomersOrder(t *testing.T) {
	_, n := running(t)
	reply := expect[batchJSON](n, http.StatusOK,
		n.post("/orders/batch", lines(300, `{"customer":"a","price":1,"product":"%d"}`)+"\r\nnonsense\n", wait))
	assert.Equal(t, []int{300, 1}, []int{reply.Accepted, reply.Refused})
	for i, result := range reply.Results[:300] {
		require.Equal(t, json.Number(fmt.Sprint(i+1)), result.Order.Features["spent"])
	}
	assert.Equal(t, []int{400, 302}, []int{reply.Results[300].Status, reply.Results[300].Line})

	array := expect[batchJSON](n, http.StatusOK, n.post("/orders/batch", "[\n"+alice+`, {"customer":"b"}]`))
	assert.Equal(t, "placed", array.Results[0].Order.Status)
	assert.Equal(t, "price", array.Results[1].Error.Errors[0].Field)
	n.settle(301, 0)
}

func TestListsFilterAndPageAcrossYears(t *testing.T) {
	_, n := running(t)
	var batch strings.Builder
	var want []string
	for i := range 40 {
		at := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC).AddDate(0, i/4*5, 0) // four orders share each time
		fmt.Fprintf(&batch, `{"id":"o/%02d","customer":"c%d","email":"Ann+%d@example.com","price":%d,"created_at":%q}`+"\n", i,
			i%2, i, i*100, at.Format(time.RFC3339))
		want = append([]string{fmt.Sprintf("o/%02d", i)}, want...)
	}
	n.post("/orders/batch", batch.String(), wait)
	list := func(filter string) (ids []string) {
		for cursor, more := "", true; more; more = cursor != "" {
			page := get[pageJSON[orderJSON]](n, "/orders?limit=3&"+filter+"&cursor="+cursor)
			for _, o := range page.Items {
				ids = append(ids, o.ID)
			}
			cursor = page.NextCursor
		}
		return ids
	}
	assert.Equal(t, want, list(""))
	assert.Equal(t, want, list("email=ann@example.com"))
	assert.Equal(t, []string{"o/09", "o/07", "o/05", "o/03", "o/01"}, list("customer=c1&status=confirmed"))
	assert.Equal(t, want[32:36], list("since=2020-06-01T00:00:00Z&until=2020-11-01T00:00:00Z"))
	assert.Empty(t, list("device=none"))
	assert.Equal(t, "o/07", get[orderJSON](n, "/orders/"+url.PathEscape("o/07")).ID)
}

func TestAFullCardNumberIsWrittenNowhere(t *testing.T) {
	s, n := running(t)
	const number = "4242424242424242"
	first := n.score(`"customer":"a","price":1,"card":"4242 4242 4242 4242"`)
	s.produce(record("", `{"id":"k","customer":"b","price":1,"card":"`+number+`"}`), record(number, `{"card":"`+number+`","price":`))
	n.settle(2, 1)
	assert.Equal(t, first.Card, get[orderJSON](n, "/orders/k").Card)
	assert.Len(t, get[pageJSON[orderJSON]](n, "/orders?card="+number).Items, 2)

	written := n.Log() + strings.Join(query[string](s, `
		SELECT orders::text FROM orders UNION ALL SELECT encode(key || payload, 'escape') || error FROM dead_letters`), "")
	for _, r := range slices.Concat(s.records("orders.decided"), s.records("dead-letters")) {
		written += string(r.Key) + string(r.Value) + fmt.Sprintf("%s", r.Headers)
	}
	assert.NotContains(t, written, number)
	assert.Equal(t, `{"card":"`+first.Card+`","price":`, string(n.letters("")[0].Payload))

	out, code := run(t, s.program, "serve", "--card-key=some other key entirely", "--listen=127.0.0.1:0")
	assert.Equal(t, 1, code)
	assert.Contains(t, out, "SLUICE_CARD_KEY is not the key")
	keyless := s.serve("--card-key=", "--roles=api")
	assert.Contains(t, expect[problemJSON](n, 422, keyless.post("/orders", `{"customer":"a","price":1,"card":"`+number+`"}`)).Detail,
		"SLUICE_CARD_KEY")
}

func TestOpenAPIListsTheRoutes(t *testing.T) {
	_, n := running(t)
	spec := get[struct{ Paths map[string]json.RawMessage }](n, "/openapi.json")
	for _, path := range []string{
		"/orders", "/orders/batch", "/orders/{id}", "/stats", "/dead-letters/{id}/replay", "/health", "/ready", "/metrics",
	} {
		assert.Contains(t, spec.Paths, path)
	}
	assert.JSONEq(t, `{"status":"ready"}`, string(n.do(http.MethodGet, "/ready", "").body))
}
