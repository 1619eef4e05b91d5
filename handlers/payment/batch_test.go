package payment

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/handlers/order"
	"sluice/handlers/wallet"
	"sluice/middleware/consumer"
)

func confirmedFor(customer, id string) *order.PartialEvent {
	n := confirmed(id)
	n.Order.Customer = customer
	n.OrderJSON = fmt.Appendf(nil, `{"id":%q}`, id)
	return n
}

// deliver hands over a batch, and then each verdict that it has left, alone.
func deliver(ctx context.Context, t *testing.T, s *Service, batch []*order.PartialEvent) {
	err := s.HandleBatch(ctx, batch)
	if err == nil {
		return
	}
	var failed consumer.BatchError
	require.ErrorAs(t, err, &failed)
	for _, i := range slices.Sorted(maps.Keys(failed)) {
		require.NoError(t, handle(ctx, s, batch[i]))
	}
}

// recordEvents returns a context to handle verdicts in, and the "order-id status" of each event emitted in it.
func recordEvents(t *testing.T, store *Store) (context.Context, *[]string) {
	var events []string
	return consumer.WithEmitter(t.Context(), []string{store.Topic}, func(_ string, msgs ...*message.Message) error {
		var event struct {
			Order   order.PartialOrder `json:"order"`
			Payment order.Payment      `json:"payment"`
		}
		err := json.Unmarshal(msgs[0].Payload, &event)
		events = append(events, event.Order.ID+" "+string(event.Payment.Status))
		return err
	}), &events
}

type chargeRequest struct {
	OrderID  string `json:"order_id"`
	Customer string `json:"customer"`
	key      string
}

// recordingProvider completes each charge for which accept returns true, and answers 503 to the others.
func recordingProvider(t *testing.T, accept func(chargeRequest) bool) (url string, requests func() []chargeRequest) {
	var mu sync.Mutex
	var all []chargeRequest
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request := chargeRequest{key: r.Header.Get("Idempotency-Key")}
		assert.NoError(t, json.UnmarshalRead(r.Body, &request))
		mu.Lock()
		all = append(all, request)
		mu.Unlock()
		if !accept(request) {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		fmt.Fprint(w, `{"status":"completed"}`)
	}))
	t.Cleanup(server.Close)
	return server.URL, func() []chargeRequest {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(all)
	}
}

func TestABatchIsChargedOnceInEachCustomersOrderAndAfterItsRows(t *testing.T) {
	t.Parallel()
	store := newStore(t)
	store.DB.SetMaxOpenConns(4)
	url, requests := recordingProvider(t, func(r chargeRequest) bool {
		_, err := store.Get(t.Context(), r.OrderID)
		return assert.NoError(t, err, "the row comes before the call")
	})
	s, ctx := start(t, store, HTTP, url), dropEvents(t, store)
	var batch []*order.PartialEvent
	want := map[string][]string{}
	for i := range 60 {
		customer, id := fmt.Sprint("c", i%3), fmt.Sprint("o", 100-i)
		batch = append(batch, confirmedFor(customer, id))
		want[customer] = append(want[customer], id)
	}
	deliver(ctx, t, s, batch)
	awaitCount(t, store, len(batch), `payments.charges WHERE status = 'completed'`)

	ctx, events := recordEvents(t, store)
	deliver(ctx, t, s, batch)
	assert.Len(t, *events, len(batch), "a repeat announces the stored outcomes")
	got := map[string][]string{}
	for _, r := range requests() {
		got[r.Customer] = append(got[r.Customer], r.OrderID)
	}
	assert.Equal(t, want, got)
	require.Eventually(t, func() bool { return s.caller.slots.TryAcquire(maxCalls) }, 30*time.Second, 10*time.Millisecond, "a slot is lost")
}

func TestABatchLargerThanTheFreeSlotsIsChargedInRounds(t *testing.T) {
	t.Parallel()
	url, requests := recordingProvider(t, func(chargeRequest) bool { return true })
	store := newStore(t)
	s := start(t, store, HTTP, url)
	require.True(t, s.caller.slots.TryAcquire(maxCalls-3))
	var batch []*order.PartialEvent
	for i := range 10 {
		batch = append(batch, confirmedFor(fmt.Sprint("c", i), fmt.Sprint("o", i)))
	}
	require.NoError(t, s.HandleBatch(dropEvents(t, store), batch))
	awaitCount(t, store, len(batch), `payments.charges WHERE status = 'completed'`)
	assert.Len(t, requests(), len(batch))
}

func TestAHangingChargeDoesNotHoldUpItsBatch(t *testing.T) {
	t.Parallel()
	url, _, release := hangingProvider(t)
	store := newStore(t)
	s := start(t, store, HTTP, url)
	s.HTTP.Timeout = time.Hour
	batch := []*order.PartialEvent{confirmedFor("a", "hang"), confirmedFor("a", "behind"), confirmedFor("b", "healthy")}
	deliver(dropEvents(t, store), t, s, batch)
	awaitCount(t, store, 2, `payments.charges WHERE status = 'completed'`)

	release()
	awaitCount(t, store, 1, `outbox WHERE convert_from(decode(payload->>'payload', 'base64'), 'UTF8') LIKE '%"hang"%'`)
}

func TestABusyCustomersVerdictIsLeftForLaterWithoutARow(t *testing.T) {
	t.Parallel()
	url, _ := recordingProvider(t, func(chargeRequest) bool { return true })
	store := newStore(t)
	s := start(t, store, HTTP, url)
	s.caller.customers.lock("a")
	err := s.HandleBatch(dropEvents(t, store), []*order.PartialEvent{confirmedFor("b", "other"), confirmedFor("a", "later")})
	assert.Equal(t, consumer.BatchError{1: consumer.ErrPostponed}, err)
	awaitCount(t, store, 1, `payments.charges WHERE status = 'completed'`)
	_, err = store.Get(t.Context(), "later")
	assert.ErrorIs(t, err, ErrNotFound)
}

func TestOnlyTheHeadOfALongQueueIsPostponedTogether(t *testing.T) {
	t.Parallel()
	url, _ := recordingProvider(t, func(chargeRequest) bool { return true })
	store := newStore(t)
	s := start(t, store, HTTP, url)
	s.caller.customers.lock("a")
	batch, want := []*order.PartialEvent{confirmedFor("b", "other")}, consumer.BatchError{}
	for i := 1; i <= maxPostponed+1; i++ {
		batch = append(batch, confirmedFor("a", fmt.Sprint("o", i)))
		want[i] = consumer.ErrPostponed
	}
	want[maxPostponed+1] = errLongQueue
	assert.Equal(t, want, s.HandleBatch(dropEvents(t, store), batch))
}

func TestABatchOfBusyCustomersGoesOnAsSoonAsAnyIsIdle(t *testing.T) {
	t.Parallel()
	url, _ := recordingProvider(t, func(chargeRequest) bool { return true })
	store := newStore(t)
	s := start(t, store, HTTP, url)
	customers := s.caller.customers
	customers.lock("a")
	customers.lock("b")
	ctx, handled := dropEvents(t, store), make(chan error, 1)
	go func() {
		handled <- s.HandleBatch(ctx, []*order.PartialEvent{confirmedFor("a", "x"), confirmedFor("b", "y")})
	}()
	require.Eventually(t, func() bool {
		customers.mu.Lock()
		defer customers.mu.Unlock()
		return customers.unlocked != nil
	}, 30*time.Second, time.Millisecond)

	customers.unlock("b")
	assert.Equal(t, consumer.BatchError{0: consumer.ErrPostponed}, <-handled)
	awaitCount(t, store, 1, `payments.charges WHERE order_id = 'y' AND status = 'completed'`)
}

func TestAnUnknownOutcomeIsRetriedUnderItsKeyUntilThatExpires(t *testing.T) {
	t.Parallel()
	url, requests := recordingProvider(t, func(chargeRequest) bool { return false })
	store := newStore(t)
	s := start(t, store, HTTP, url)
	retry := func(set string) {
		awaitCount(t, store, 1, `payments.charges WHERE status = 'pending' AND ask_at < now() + interval '10 seconds'`)
		store.DB.MustExec(`UPDATE payments.charges SET ` + set)
		require.NoError(t, s.RetryPending(t.Context()))
		s.retries.Wait()
	}
	require.NoError(t, handle(t.Context(), s, confirmed("o")))
	retry(`ask_at = at`)
	retry(`ask_at = at, ask_until = at`)

	sent := requests()
	require.Len(t, sent, 2)
	assert.NotEmpty(t, sent[0].key)
	assert.Equal(t, sent[0], sent[1])
	awaitCount(t, store, 1, `payments.charges WHERE status = 'held' AND code = 'outcome_unknown'`)
}

func TestNoCallIsMadeThatCouldOutlastItsLease(t *testing.T) {
	url, requests := recordingProvider(t, func(chargeRequest) bool { return true })
	provider := &HTTPProvider{URL: url, Timeout: time.Minute, KeyLife: time.Hour}
	c := &Charge{OrderID: "o", OrderJSON: []byte(`{}`)}
	provider.lease(c, now())
	c.DueAt = new(now().Add(provider.Timeout / 2))
	provider.charge(t.Context(), c)
	assert.Empty(t, requests())
}

func TestAWorkerThatLosesTheRaceForARowUsesTheWinners(t *testing.T) {
	t.Parallel()
	store := newStore(t)
	s := start(t, store, Sandbox, "")
	winner := store.DB.MustBegin()
	defer winner.Rollback()
	refused := &Charge{OrderID: "o", Customer: "a", Payment: order.Payment{Status: order.PaymentRefused, At: now()}}
	winner.MustExec(insertSQL, columns([]*Charge{refused})...)

	ctx, events := recordEvents(t, store)
	handled := make(chan error, 1)
	go func() { handled <- handle(ctx, s, confirmedFor("a", "o")) }()
	awaitCount(t, store, 1, `pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'`)
	require.NoError(t, winner.Commit())
	require.NoError(t, <-handled)
	assert.Equal(t, []string{"o refused"}, *events)
}

func TestAWalletPaysForABatchInOrderAndOnlyOnce(t *testing.T) {
	t.Parallel()
	store := newStore(t)
	wallets := wallet.New(store.DB)
	_, err := wallets.Create(t.Context(), "a", "USD")
	require.NoError(t, err)
	_, err = wallets.Deposit(t.Context(), "", "a", order.Int(12))
	require.NoError(t, err)
	s := start(t, store, Wallet, "")
	declined, stale := confirmedFor("a", "declined"), confirmedFor("a", "stale")
	declined.Order.Status = order.Declined
	stale.At = stale.At.Add(-2 * s.MaxWait)
	store.DB.MustExec(`UPDATE payments.providers SET since = since - interval '1 day'`)
	batch := []*order.PartialEvent{declined, stale, confirmedFor("a", "z"), confirmedFor("a", "y"), confirmedFor("a", "x")}

	for range 2 {
		ctx, events := recordEvents(t, store)
		require.NoError(t, s.HandleBatch(ctx, batch))
		assert.Equal(t, []string{"z completed", "y completed", "x refused"}, *events)
	}
	w, err := wallets.Get(t.Context(), "a")
	require.NoError(t, err)
	assert.Equal(t, "2", w.Balance.String())
	awaitCount(t, store, 1, `payments.charges WHERE code = 'waited_too_long'`)
}
