package notify

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/handlers/order"
	"sluice/test/servers"
)

func TestMain(m *testing.M) { servers.Main(m) }

// newService returns a service that retries once, and its log.
func newService(t *testing.T) (*Service, *bytes.Buffer) {
	db := servers.MigratedDB(t)
	var log bytes.Buffer
	return New(Config{
		Store: &Store{DB: db}, Timeout: time.Hour, Retries: []time.Duration{time.Hour}, Log: slog.New(slog.NewTextHandler(&log, nil)),
	}), &log
}

func addEndpoint(t *testing.T, s *Service, handler http.HandlerFunc, types ...string) *Endpoint {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	e, err := s.Add(t.Context(), server.URL, types)
	require.NoError(t, err)
	return e
}

func scored(id string) *order.PartialEvent {
	return &order.PartialEvent{
		ID: id, Type: order.EventScored, At: time.Now(), Order: order.PartialOrder{ID: id}, JSON: []byte(`"` + id + `"`),
	}
}

func paid(id string) *order.PartialEvent {
	n := scored(id)
	n.Type, n.Payment = order.EventPaid, &order.Payment{Status: order.PaymentCompleted}
	return n
}

func deliveries(t *testing.T, s *Service, to *Endpoint, state string) []Delivery {
	all, err := s.Deliveries(t.Context(), to.ID, Filter{State: state}, math.MaxInt64, 1000)
	assert.NoError(t, err)
	return all
}

func eventIDs(all []Delivery) (ids []string) {
	for _, d := range all {
		ids = append(ids, d.EventID)
	}
	return ids
}

func TestAnEventIsQueuedOnceForEachEndpointThatWantsIt(t *testing.T) {
	t.Parallel()
	s, log := newService(t)
	earlier := scored("earlier")
	earlier.At = earlier.At.Add(-time.Minute)
	all, onlyPayments := addEndpoint(t, s, nil), addEndpoint(t, s, nil, order.EventPaid)
	history, ancient := scored("history"), paid("ancient")
	history.Order.History = true
	ancient.At = ancient.At.Add(-retention)

	batch := []*order.PartialEvent{earlier, history, ancient, scored("verdict"), paid("payment"), paid("payment")}
	require.NoError(t, s.HandleBatch(t.Context(), batch))
	require.NoError(t, s.HandleBatch(t.Context(), batch))

	assert.ElementsMatch(t, []string{"verdict", "payment"}, eventIDs(deliveries(t, s, all, "")))
	assert.Equal(t, []string{"payment"}, eventIDs(deliveries(t, s, onlyPayments, "")))
	assert.Equal(t, 1, strings.Count(log.String(), "confirmation: payment completed"))
}

func TestAWebhookIsSignedAndRetriedUntilItsRetriesRunOut(t *testing.T) {
	t.Parallel()
	s, _ := newService(t)
	var signer *webhooks.Webhook
	to := addEndpoint(t, s, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.NoError(t, signer.Verify(body, r.Header))
		if string(body) == `"bad"` {
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	signer, err := webhooks.NewWebhook(to.Secret)
	require.NoError(t, err)
	queue := s.newQueue(*to)
	sendDue := func() {
		require.NoError(t, queue.Poll(t.Context()))
		queue.Wait()
	}
	require.NoError(t, s.HandleBatch(t.Context(), []*order.PartialEvent{scored("good"), scored("bad")}))

	sendDue()
	sendDue() // the retry is not due yet
	assert.Equal(t, []string{"good"}, eventIDs(deliveries(t, s, to, "delivered")))
	require.Equal(t, []string{"bad"}, eventIDs(deliveries(t, s, to, "pending")))

	s.DB.MustExec(`UPDATE notify.deliveries SET next_at = now()`)
	sendDue()
	failed := deliveries(t, s, to, "failed")
	require.Len(t, failed, 1)
	require.Len(t, failed[0].Attempts, 2)
	assert.Equal(t, http.StatusBadGateway, failed[0].Attempts[1].Status)
	assert.Len(t, deliveries(t, s, to, "delivered")[0].Attempts, 1)
}

func TestAHangingEndpointDelaysNoOtherAndAShutdownIsNotItsFailure(t *testing.T) {
	t.Parallel()
	s, _ := newService(t)
	hanging := addEndpoint(t, s, func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })
	healthy := addEndpoint(t, s, func(http.ResponseWriter, *http.Request) {})
	var batch []*order.PartialEvent
	for i := range 2 * maxSending {
		batch = append(batch, scored(fmt.Sprint(i)))
	}
	require.NoError(t, s.HandleBatch(t.Context(), batch))

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var sending sync.WaitGroup
	sending.Go(func() { _ = s.Send(ctx) }) // the shutdown may cut a query short
	allSent := func() bool { return len(deliveries(t, s, healthy, "delivered")) == len(batch) }
	require.Eventually(t, allSent, 30*time.Second, 20*time.Millisecond)
	stop()
	sending.Wait()

	pending := deliveries(t, s, hanging, "pending")
	require.Len(t, pending, len(batch))
	for _, d := range pending {
		assert.Empty(t, d.Attempts)
	}
}
