package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/prometheus/client_golang/prometheus"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/middleware/consumer"
)

var testConfig = Config{Exchange: "in", Queue: "q", DeadExchange: "dead", DeadQueue: "dlq", RoutingKeys: []string{"k"}}

func scrubNothing(key, payload []byte, _ ...*[]byte) (_, _ []byte) { return key, payload }

func newTestSubscriber(cfg Config) *Subscriber {
	return NewSubscriber(cfg, scrubNothing, slog.New(slog.DiscardHandler), NewMetrics(nil))
}

// fakeBroker is a channel and a dead-letter exchange.
type fakeBroker struct {
	deliveries chan amqp.Delivery

	mu          sync.Mutex
	lastTag     uint64
	unacked     []uint64
	closed      bool
	deadLetters []*message.Message
	publishErr  error
}

func newFakeBroker() *fakeBroker { return &fakeBroker{deliveries: make(chan amqp.Delivery, prefetch)} }

func (b *fakeBroker) deliver(bodies ...string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, body := range bodies {
		b.lastTag++
		b.unacked = append(b.unacked, b.lastTag)
		b.deliveries <- amqp.Delivery{DeliveryTag: b.lastTag, RoutingKey: "k", Body: []byte(body), Headers: amqp.Table{"number": int64(7)}}
	}
}

func (b *fakeBroker) Ack(tag uint64, multiple bool) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !slices.Contains(b.unacked, tag) {
		panic(fmt.Sprint("unknown delivery tag ", tag))
	}
	b.unacked = slices.DeleteFunc(b.unacked, func(t uint64) bool { return t == tag || multiple && t < tag })
	return nil
}

func (b *fakeBroker) Publish(_ string, msgs ...*message.Message) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.publishErr == nil {
		b.deadLetters = append(b.deadLetters, msgs...)
	}
	return b.publishErr
}

func (b *fakeBroker) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	return nil
}

func (b *fakeBroker) failPublishes(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.publishErr = err
}

func (b *fakeBroker) inFlight() []uint64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.unacked)
}

// startSession runs a session until the test ends. The channel gets its result.
func startSession(t *testing.T, s *Subscriber) (*fakeBroker, <-chan error) {
	broker := newFakeBroker()
	ended := make(chan error, 1)
	var running sync.WaitGroup
	running.Go(func() { ended <- s.newSession(t.Context(), broker, broker).run(t.Context(), broker.deliveries) })
	t.Cleanup(running.Wait)
	return broker, ended
}

func bodiesOf(msg *message.Message) (bodies []string) {
	for _, d := range consumer.Deliveries(msg) {
		bodies = append(bodies, string(d.Payload))
	}
	return bodies
}

func TestANackIsRedeliveredInTheProcessAndOnlyAnAckReachesTheBroker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTestSubscriber(testConfig)
		broker, _ := startSession(t, s)
		broker.deliver("slow", "a", "b", "c", "d", "e")
		slow, batch := <-s.messages, <-s.messages
		require.Equal(t, []string{"a", "b", "c", "d", "e"}, bodiesOf(batch))

		consumer.Deliveries(batch)[0].Done = true
		consumer.Deliveries(batch)[1].Err = errors.New("b fails")
		batch.Nack()
		synctest.Wait()
		assert.Equal(t, []uint64{1, 3, 4, 5, 6}, broker.inFlight())

		var pieces [][]string
		for range 2 {
			msg := <-s.messages
			pieces = append(pieces, bodiesOf(msg))
			msg.Ack()
		}
		assert.ElementsMatch(t, [][]string{{"b"}, {"c", "d", "e"}}, pieces)

		slow.Nack()
		again := <-s.messages
		assert.Equal(t, []string{"slow"}, bodiesOf(again))
		assert.Equal(t, []uint64{1}, broker.inFlight())
		again.Ack()
		synctest.Wait()
		assert.Empty(t, broker.inFlight())
		assert.Equal(t, 6, count(t, s.metrics.processed))
	})
}

func TestASessionLeavesTheQueueInALongOutageAndEndsOnlyAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTestSubscriber(testConfig)
		broker, ended := startSession(t, s)
		broker.deliver("a")
		msg := <-s.messages

		time.Sleep(holdLimit + time.Hour)
		synctest.Wait()
		assert.True(t, broker.closed)
		assert.Empty(t, ended, "a new session would take the message again")
		require.NoError(t, msg.Context().Err(), "the retries go on, to find the end of the outage")

		msg.Ack()
		require.ErrorIs(t, <-ended, errHeldTooLong)
		assert.Equal(t, []uint64{1}, broker.inFlight())
	})
}

func TestADeadLetterIsAcknowledgedOnlyOnceItsCopyIsConfirmed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTestSubscriber(testConfig)
		broker, _ := startSession(t, s)
		broker.failPublishes(errors.New("not confirmed"))
		broker.deliver("bad")
		msg := <-s.messages
		consumer.Deliveries(msg)[0].Err = errors.New("the cause")
		msg.Ack()
		time.Sleep(time.Second)
		assert.Equal(t, []uint64{1}, broker.inFlight())

		broker.failPublishes(nil)
		time.Sleep(2 * longestPause)
		assert.Empty(t, broker.inFlight())
		require.Len(t, broker.deadLetters, 1)
		assert.Equal(t, message.Metadata{"number": "7", errorHeader: "the cause"}, broker.deadLetters[0].Metadata)
		assert.Equal(t, 1, count(t, s.metrics.rejected))
	})
}

func TestSubscribeDoesNotWaitForTheBroker(t *testing.T) {
	s := newTestSubscriber(Config{URL: "not a URL, so no broker is ever reached"})
	messages, err := s.Subscribe(context.Background(), "q")
	require.NoError(t, err)
	require.NoError(t, s.Close())
	_, open := <-messages
	assert.False(t, open)
}

func count(t *testing.T, counter prometheus.Counter) int {
	registry := prometheus.NewRegistry()
	registry.MustRegister(counter)
	families, err := registry.Gather()
	require.NoError(t, err)
	return int(families[0].GetMetric()[0].GetCounter().GetValue())
}
