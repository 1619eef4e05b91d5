package payment

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/handlers/order"
	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/test/servers"
)

func TestMain(m *testing.M) { servers.Main(m) }

func newStore(t *testing.T) *Store {
	return &Store{DB: servers.MigratedDB(t), Topic: "payments"}
}

func start(t *testing.T, store *Store, provider, url string) *Service {
	overHTTP := &HTTPProvider{URL: url, Timeout: time.Minute, KeyLife: 24 * time.Hour, Log: slog.Default()}
	s := New(Config{Store: store, Provider: provider, HTTP: overHTTP, MaxWait: time.Hour})
	require.NoError(t, s.Start(t.Context()))
	return s
}

func confirmed(id string) *order.PartialEvent {
	return &order.PartialEvent{At: now(), OrderJSON: []byte(`{}`), Order: order.PartialOrder{
		ID: id, Customer: "a", Quantity: 1, Price: order.Int(5), Currency: "USD", Status: order.Confirmed,
	}}
}

// handle gives the service a batch of one, and returns that verdict's own error.
func handle(ctx context.Context, s *Service, n *order.PartialEvent) error {
	err := s.HandleBatch(ctx, []*order.PartialEvent{n})
	if failed, ok := errors.AsType[consumer.BatchError](err); ok {
		return failed[0]
	}
	return err
}

func TestAnOutcomeIsAnnouncedAfterItsVerdictWentToAnotherWorker(t *testing.T) {
	asked, answer := make(chan struct{}), make(chan struct{})
	first := sync.OnceFunc(func() { close(asked) })
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		first()
		<-answer
		fmt.Fprint(w, `{"status":"completed"}`)
	}))
	defer provider.Close()
	store := newStore(t)
	frozen, successor := start(t, store, HTTP, provider.URL), start(t, store, HTTP, provider.URL)
	frozen.caller.latency.value = slowAfter // so that it waits for its answer
	crash := func(string, ...*message.Message) error { return errors.New("the process dies here") }
	ctx := consumer.WithEmitter(t.Context(), []string{store.Topic}, crash)

	verdict, woken := confirmed("o"), make(chan error)
	go func() { woken <- handle(ctx, frozen, verdict) }()
	<-asked
	assert.NoError(t, handle(ctx, successor, verdict), "and so the verdict is acknowledged")
	close(answer)
	assert.NoError(t, <-woken, "it has nothing to announce")

	store.DB.MustExec(`UPDATE payments.charges SET ask_at = now() - interval '1 second'`)
	require.NoError(t, successor.RetryPending(t.Context()))
	awaitCount(t, store, 1, `outbox WHERE payload->>'topic' = 'payments'`)
}

func TestAVerdictIsNeverChargedByAnotherProviderThanItsOwn(t *testing.T) {
	store := newStore(t)
	old, earlier := start(t, store, Sandbox, ""), confirmed("earlier")
	time.Sleep(time.Millisecond) // so that the two moments differ
	present := start(t, store, Wallet, "")

	assert.True(t, fault.IsOutage(handle(t.Context(), old, confirmed("later"))))
	require.NoError(t, handle(t.Context(), present, earlier))
	charges, err := store.List(t.Context(), "", "", 10)
	require.NoError(t, err)
	require.Len(t, charges, 1)
	assert.Equal(t, ProviderChanged, charges[0].Code)
}
