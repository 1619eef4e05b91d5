package e2e

import (
	"maps"
	"net/http"
	"slices"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/assert"
)

func TestAnIngestKeyLearnsNothingPersonalOfOtherOrders(t *testing.T) {
	s, n := running(t)
	ingest := bearer(n.issue("ingest", "checkout"))
	const sent = `"id":"o1","customer":"secret-customer","email":"secret@example.com","ip":"203.0.113.77","device":"secret-device",` +
		`"card":"secret-card","product":"secret-product","attributes":{"phone":"secret-phone"},"price":1000`
	n.score(sent)
	expect[orderJSON](n, http.StatusOK, n.post("/orders/o1/review", `{"decision":"approve","by":"secret-analyst","note":"secret-note"}`))
	s.exec(`INSERT INTO dead_letters
			(id, handler, topic, partition, "offset", key, headers, payload, order_id, error, cause, attempts, failed_at, written_at)
		OVERRIDING SYSTEM VALUE
		VALUES (900, 'score', 'orders', 0, 900, '', '[]', '', 'lost', 'no signal for secret@example.com', '', 1, now(), now())`)

	for what, r := range map[string]response{
		"an outcome":          n.post("/orders/o1/outcome", `{"result":"authorized"}`, ingest),
		"a label":             n.post("/orders/o1/label", `{"fraud":false}`, ingest),
		"labels":              n.post("/labels", `{"labels":[{"id":"o1","fraud":false}]}`, ingest),
		"a read":              n.do(http.MethodGet, "/orders/o1", "", ingest, wait),
		"a dead letter":       n.do(http.MethodGet, "/orders/lost", "", ingest),
		"a clash":             n.post("/orders", `{"id":"o1","customer":"Mallory","price":1}`, ingest, wait),
		"a clash, in a batch": n.post("/orders/batch", `{"id":"o1","customer":"Mallory","price":1}`, ingest, wait),
	} {
		assert.NotRegexp(t, `secret|203\.0\.113`, string(r.body), what)
	}
	read := get[map[string]json.RawMessage](n, "/orders/o1", ingest)
	delete(read, "payment") // which comes when it comes
	assert.Equal(t, []string{"id", "label", "outcome", "score", "status", "verdict"}, slices.Sorted(maps.Keys(read)))
	assert.Equal(t, `"review" "confirmed" 60`, string(read["verdict"])+" "+string(read["status"])+" "+string(read["score"]))
	assert.Equal(t, 900, expect[problemJSON](n, http.StatusNotFound, n.do(http.MethodGet, "/orders/lost", "", ingest)).DeadLetter.ID)

	repeat := string(n.post("/orders", "{"+sent+"}", ingest, wait).body)
	assert.Contains(t, repeat, `"decision":"approve"`)
	assert.NotRegexp(t, `secret-analyst|secret-note`, repeat, "a repeat has what the caller sent, but not what an analyst wrote")

	analyst := bearer(n.issue("analyst", "ann"))
	assert.Regexp(t, `secret@example.com.*secret-note`, string(n.do(http.MethodGet, "/orders/o1", "", analyst).body))
	assert.Contains(t, string(n.do(http.MethodGet, "/orders/lost", "", analyst).body), "no signal for secret@example.com")
}
