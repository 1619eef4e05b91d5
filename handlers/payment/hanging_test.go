package payment

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/middleware/consumer"
)

// hangingProvider answers about an order whose id has "hang" in it only once release is called.
func hangingProvider(t *testing.T) (url string, hanging *atomic.Int64, release func()) {
	hanging = new(atomic.Int64)
	released, release := context.WithCancel(t.Context())
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "hang") {
			hanging.Add(1)
			<-released.Done()
		}
		fmt.Fprint(w, `{"status":"completed"}`)
	}))
	t.Cleanup(provider.Close)
	return provider.URL, hanging, release
}

func awaitCount(t *testing.T, store *Store, want int, from string) {
	t.Helper()
	require.Eventually(t, func() bool {
		var n int
		return store.DB.Get(&n, `SELECT count(*) FROM `+from) == nil && n == want
	}, 30*time.Second, 20*time.Millisecond, "%d of %s", want, from)
}

func dropEvents(t *testing.T, store *Store) context.Context {
	return consumer.WithEmitter(t.Context(), []string{store.Topic}, func(string, ...*message.Message) error { return nil })
}

func TestHangingChargesDoNotDelayHealthyOnes(t *testing.T) {
	t.Parallel()
	url, hanging, release := hangingProvider(t)
	store := newStore(t)
	s, ctx := start(t, store, HTTP, url), dropEvents(t, store)
	s.HTTP.Timeout = time.Hour
	// Batches of one: a single customer's in turn, and the others' side by side.
	go func() {
		for i := range 100 {
			assert.NoError(t, handle(ctx, s, confirmed(fmt.Sprint("hang-in-turn-", i))))
		}
		assert.NoError(t, handle(ctx, s, confirmed("healthy")))
	}()
	for i := range 200 {
		verdict := confirmed(fmt.Sprint("hang-", i))
		verdict.Order.Customer = verdict.Order.ID
		go func() { assert.NoError(t, handle(ctx, s, verdict)) }()
	}
	awaitCount(t, store, 1, `payments.charges WHERE status = 'completed'`)
	require.Eventually(t, func() bool { return hanging.Load() == 300 }, 30*time.Second, 20*time.Millisecond)

	release()
	awaitCount(t, store, 301, `payments.charges WHERE status = 'completed'`)
	assert.EqualValues(t, 300, hanging.Load(), "a late answer counts, and is not asked for again")
}

func TestHangingRepeatsDoNotDelayHealthyOnes(t *testing.T) {
	t.Parallel()
	url, _, release := hangingProvider(t)
	store := newStore(t)
	s := start(t, store, HTTP, url)
	s.HTTP.Timeout = time.Hour
	store.DB.MustExec(`
		INSERT INTO payments.charges (at, ask_at, asks, order_id, customer, status, provider, amount, currency, reference, code, order_json)
		SELECT now(), now() - interval '1 hour' + n * interval '1 second', 1, CASE WHEN n > 200 THEN 'healthy' ELSE 'hang-' || n END,
			'a', 'pending', 'http', 1, 'USD', '', '', '{}'
		FROM generate_series(1, 201) AS n`)
	go func() { _ = s.RetryPending(t.Context()) }() // it may be cut short by the test's end
	awaitCount(t, store, 1, `payments.charges WHERE status = 'completed'`)
	release()
	awaitCount(t, store, 201, `outbox WHERE payload->>'topic' = 'payments'`)
}

func TestALateOutcomeThatCannotBeStoredIsAnErrorOfTheChore(t *testing.T) {
	t.Parallel()
	url, _, _ := hangingProvider(t)
	store := newStore(t)
	s := start(t, store, HTTP, url)
	addHeld(store, "o", WaitedTooLong, 1)
	_, err := store.Resolve(t.Context(), "o1", Resolution{Decision: "charge"})
	require.NoError(t, err)
	store.DB.MustExec(`ALTER TABLE payments.charges ADD CHECK (status <> 'completed')`)
	require.Eventually(t, func() bool { return s.RetryPending(t.Context()) != nil }, 30*time.Second, 20*time.Millisecond)
}
