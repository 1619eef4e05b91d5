package e2e

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// endpoint takes webhooks, and checks each with the specification's library.
type endpoint struct {
	path, secret string
	status       atomic.Int64 // what it answers; 0 is never

	mu       sync.Mutex
	requests int
	taken    map[string]string // "order type" to webhook-id
}

type deliveryJSON struct {
	State    string
	Attempts []struct {
		Status int
		Error  string
	}
}

func (n *node) addEndpoint(status int, types string) *endpoint {
	e := &endpoint{taken: map[string]string{}}
	e.status.Store(int64(status))
	e.mu.Lock() // until the secret is known
	defer e.mu.Unlock()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		status := int(e.status.Load())
		if err != nil || status == 0 {
			select {
			case <-r.Context().Done():
			case <-n.t.Context().Done():
			}
			return
		}
		var event struct {
			ID    string `json:"event_id"`
			Type  string
			Order orderJSON
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		verifier, _ := webhooks.NewWebhook(e.secret)
		assert.NoError(n.t, verifier.Verify(body, r.Header))
		assert.NoError(n.t, json.Unmarshal(body, &event))
		assert.Equal(n.t, event.ID, r.Header.Get("webhook-id"))
		assert.Equal(n.t, "/hook", r.URL.Path, "a redirect was followed")
		e.requests++
		if status == http.StatusOK {
			e.taken[event.Order.ID+" "+event.Type] = event.ID
		}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
	}))
	n.t.Cleanup(server.Close)
	added := expect[struct {
		ID     int
		Secret string
	}](n, 201, n.post("/webhooks", fmt.Sprintf(`{"url":"%s/hook?token=hush","types":[%s]}`, server.URL, types)))
	e.path, e.secret = fmt.Sprint("/webhooks/", added.ID), added.Secret
	return e
}

// await returns the events that it has taken, once there are so many, and how many requests it has had.
func (e *endpoint) await(t *testing.T, count int) (events []string, requests int) {
	t.Helper()
	eventually(t, fmt.Sprint(count, " webhooks have come"), func() bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		events, requests = slices.Sorted(maps.Keys(e.taken)), e.requests
		return len(events) >= count
	})
	return events, requests
}

func (n *node) deliveries(e *endpoint, query string) []deliveryJSON {
	return get[pageJSON[deliveryJSON]](n, e.path+"/deliveries?limit=1000&"+query).Items
}

func TestWebhooksOutlastFailuresAndNoEndpointDelaysAnother(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	n := s.serve("--roles=api,score")
	n.score(`"id":"earlier","customer":"a","price":1`)
	notifier := s.serve("--roles=notify", "--webhook-timeout=1h", "--webhook-retries=1h")
	assert.NotContains(t, notifier.Log(), s.name("orders.decided"), "without an endpoint, verdicts are not read")
	for _, url := range []string{"ftp://shop.example", "https://user:password@shop.example", "/hook"} {
		expect[problemJSON](n, 422, n.post("/webhooks", `{"url":"`+url+`"}`))
	}
	stuck, good, reviews := n.addEndpoint(0, ""), n.addEndpoint(200, ""), n.addEndpoint(200, `"order.reviewed"`)
	down, moved := n.addEndpoint(500, ""), n.addEndpoint(307, `"order.reviewed"`)
	n.post("/orders/batch", lines(200, `{"customer":"c%d","price":1}`))
	n.score(`"id":"big","customer":"a","price":2000`)
	expect[orderJSON](n, 200, n.post("/orders/big/review", `{"decision":"decline"}`))

	events, _ := good.await(t, 202)
	assert.NotContains(t, events, "earlier order.scored")
	events, _ = reviews.await(t, 1)
	assert.Equal(t, []string{"big order.reviewed"}, events)
	assert.Len(t, n.deliveries(stuck, "state=pending"), 202)
	s.awaitCount(203, `notify.deliveries WHERE failures = 1`)
	assert.Equal(t, "redirects are not followed", n.deliveries(moved, "")[0].Attempts[0].Error)

	require.NoError(t, notifier.Kill())
	expect[struct{}](n, 200, n.do(http.MethodDelete, stuck.path, ""))
	down.status.Store(200)
	s.exec(`UPDATE notify.deliveries SET next_at = next_at - interval '2 hours' WHERE failures = 1`)
	restarted := s.serve("--roles=notify", "--webhook-retries=1h")
	down.await(t, 202)
	eventually(t, "the log shows it", func() bool { return len(n.deliveries(down, "state=delivered")) == 202 })
	assert.Equal(t, good.taken, down.taken, "an event has one id")
	attempts := n.deliveries(down, "order_id=big")[0].Attempts
	assert.Equal(t, []int{500, 200}, []int{attempts[0].Status, attempts[1].Status})

	eventually(t, "its retries have run out", func() bool { return len(n.deliveries(moved, "state=failed")) == 1 })
	moved.status.Store(200)
	assert.JSONEq(t, `{"queued":1}`, string(n.post(moved.path+"/retry", "").body))
	moved.await(t, 1)
	assert.NotContains(t, string(n.do(http.MethodGet, "/webhooks", "").body), "whsec_")
	assert.NotRegexp(t, "whsec_|hush", n.Log()+notifier.Log()+restarted.Log())
}
