package e2e

import (
	"net/http"
	"sync"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestConcurrentPostsUnderOneKeyAreOneOrder(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	apis, replies := []*node{s.serve("--roles=api"), s.serve("--roles=api")}, make([]response, 50)
	var all sync.WaitGroup
	for i := range replies {
		all.Go(func() { replies[i], _ = apis[i%2].try(http.MethodPost, "/orders", alice, "Idempotency-Key: k1") })
	}
	all.Wait()
	for _, r := range replies {
		require.Equal(t, http.StatusCreated, r.status)
		require.Equal(t, string(replies[0].body), string(r.body))
	}
	other := `{"customer":"Alice","price":1}`
	assert.Equal(t, "Idempotency-Key",
		expect[problemJSON](apis[0], 422, apis[0].post("/orders", other, "Idempotency-Key: k1")).Errors[0].Field)

	n := s.serve()
	n.settle(1, 0)
	s.exec(`DELETE FROM order_claims`) // as pruning does, once the row is there
	require.NoError(t, s.redisClient().FlushAll(t.Context()).Err())
	again := n.post("/orders", alice, "Idempotency-Key: k1")
	assert.Equal(t, string(replies[0].body), string(again.body))
	assert.Equal(t, "true", again.header.Get("Idempotent-Replayed"))
	expect[problemJSON](n, 422, n.post("/orders", other, "Idempotency-Key: k1"))
	assert.Len(t, s.records("orders"), 50, "a stored order is not sent again")
	assert.Equal(t, json.Number("90.99"), n.score(`"customer":"Alice","price":1`).Features["spent"])
}

func TestAnIDIsOneOrder(t *testing.T) {
	_, n := running(t)
	first := n.score(`"id":"x","customer":"a","price":5`)
	assert.Equal(t, first, n.score(`"price":"5.00","customer":"a","id":"x"`))
	assert.Equal(t, "id", expect[problemJSON](n, 422, n.post("/orders", `{"id":"x","customer":"a","price":6}`)).Errors[0].Field)

	expect[orderJSON](n, 201, n.post("/orders", `{"id":"y","customer":"a","price":5}`, "Idempotency-Key: k"))
	expect[problemJSON](n, 422, n.post("/orders", `{"id":"z","customer":"a","price":5}`, "Idempotency-Key: k"))

	batch := expect[batchJSON](n, 200, n.post("/orders/batch",
		`[{"id":"b","customer":"a","price":1},{"id":"b","customer":"a","price":1},{"id":"b","customer":"a","price":2}]`))
	assert.Equal(t, []any{false, true, 422}, []any{batch.Results[0].Repeat, batch.Results[1].Repeat, batch.Results[2].Status})

	for range 2 {
		n.post("/orders/batch", alice+"\n"+alice, "Idempotency-Key: two identical orders")
	}
	n.settle(5, 0)
}

func TestTwoOrdersThatReachKafkaUnderOneIDNeverOverwriteEachOther(t *testing.T) {
	s, n := running(t)
	const first, second = `{"id":"x","customer":"a","price":5}`, `{"id":"x","customer":"a","price":700}`
	s.produce(record("a", first), record("a", second))
	n.settle(1, 1)
	s.produce(record("elsewhere", first)) // a later timestamp, so another created_at
	n.settle(1, 1)

	assert.Equal(t, json.Number("5"), get[orderJSON](n, "/orders/x").Price)
	letter := n.letters("")[0]
	assert.Equal(t, second, string(letter.Payload))
	assert.Contains(t, letter.Error, "belongs to a different order")
	assert.Equal(t, json.Number("6"), n.score(`"customer":"a","price":1`).Features["spent"], "neither the clash nor the repeat is counted")

	events := map[string]bool{}
	for _, r := range s.records("orders.decided") {
		events[string(r.Value)] = true
	}
	assert.Len(t, events, 2, "a repeat announces the stored verdict, byte for byte")
}
