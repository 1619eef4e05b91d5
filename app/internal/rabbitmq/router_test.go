package rabbitmq

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/jmoiron/sqlx"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/handlers/deadletter"
	"sluice/handlers/ledger"
	"sluice/middleware"
	"sluice/middleware/consumer"
	"sluice/test/servers"
)

func TestMain(m *testing.M) { servers.Main(m) }

// letterTopic stands in for the dead-letter topic, and stores each letter at once.
type letterTopic struct{ letters *deadletter.Store }

func (l letterTopic) Publish(_ string, msgs ...*message.Message) error {
	msg := msgs[0]
	record := consumer.Record{Key: []byte(msg.Metadata[consumer.KeyMetadata]), Payload: msg.Payload, Headers: msg.Metadata}
	return l.letters.Handle(msg.Context(), record)
}

func (letterTopic) Close() error { return nil }

// runRouter runs a handler inside all middleware until the test ends, and returns the store of its dead letters.
func runRouter[T any](t *testing.T, db *sqlx.DB, subscriber message.Subscriber, h consumer.Handler[T]) *deadletter.Store {
	options, err := redis.ParseURL(servers.Redis(t))
	require.NoError(t, err)
	marks := &middleware.Marks{Redis: redis.NewClient(options)}
	letters := deadletter.New(deadletter.Config{DB: db, OrderID: func(consumer.DeadLetter) string { return "" }})
	policy := middleware.Policy{
		Log: slog.New(slog.DiscardHandler), Metrics: middleware.NewMetrics(nil), Marks: marks,
		Poison:  middleware.Poison{Publisher: letterTopic{letters}, Topic: "dead-letters", Scrub: scrubNothing},
		Healthy: func(context.Context) error { return nil },
	}
	router := message.NewDefaultRouter(nil)
	_, err = middleware.AddHandler(router, policy, middleware.Route{Name: h.Name, Topic: testConfig.Queue, Subscriber: subscriber}, h)
	require.NoError(t, err)
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, router.Run(context.Background())) })
	<-router.Running()
	t.Cleanup(func() {
		assert.NoError(t, router.Close())
		running.Wait()
		_ = marks.Redis.Close()
	})
	return letters
}

// unconnected is a Subscriber whose session the test runs.
type unconnected struct{ messages chan *message.Message }

func (u unconnected) Subscribe(ctx context.Context, _ string) (<-chan *message.Message, error) {
	context.AfterFunc(ctx, func() { close(u.messages) })
	return u.messages, nil
}

func (unconnected) Close() error { return nil }

func cancelEvent(key, order string) string {
	const format = `{"event_key":%q,"event_type":"order.canceled","occurred_at":"2026-03-01T12:00:00Z","payload":{"order_id":%q}}`
	return fmt.Sprintf(format, key, order)
}

func TestTheLedgerAppliesEachEventOnceAndSetsBadOnesAside(t *testing.T) {
	db := servers.MigratedDB(t)
	db.MustExec(`
		CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'a trigger refuses it'; END$$;
		CREATE TRIGGER refuse BEFORE INSERT ON ledger.orders FOR EACH ROW WHEN (new.order_id = 'refused') EXECUTE FUNCTION refuse()`)
	s := newTestSubscriber(testConfig)
	h := ledger.New(db).Handler("ledger")
	h.Middleware = []message.HandlerMiddleware{s.metrics.CountRetries}
	letters := runRouter(t, db, unconnected{s.messages}, h)
	broker, _ := startSession(t, s)
	deliver := func(bodies ...string) {
		broker.deliver(bodies...)
		require.Eventually(t, func() bool { return len(broker.inFlight()) == 0 }, time.Minute, 5*time.Millisecond)
	}

	deliver(cancelEvent("1", "a"), "garbled", cancelEvent("2", "b"), cancelEvent("3", "refused"), cancelEvent("4", "c"), cancelEvent("2", "b"))
	deliver("garbled", "also garbled", cancelEvent("1", "seen key"), cancelEvent("5", "d"), cancelEvent("3", "e"))

	var orders []string
	require.NoError(t, db.Select(&orders, `SELECT order_id FROM ledger.orders ORDER BY 1`))
	assert.Equal(t, []string{"a", "b", "c", "d", "e"}, orders)
	stored, _, err := letters.List(t.Context(), deadletter.Filter{Handler: "ledger", Topic: "q"}, 0, 10)
	require.NoError(t, err)
	var payloads []string
	for _, l := range stored {
		payloads = append(payloads, string(l.Payload))
	}
	assert.ElementsMatch(t, []string{"garbled", "also garbled", cancelEvent("3", "refused")}, payloads)
	assert.Len(t, broker.deadLetters, 4, "one for each delivery")
	assert.InDelta(t, middleware.MaxFaults-1, count(t, s.metrics.requeued), 1, "splitting its batch may count as an attempt")
}
