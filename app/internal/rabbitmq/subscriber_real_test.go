//go:build real

package rabbitmq

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/test/servers"
)

func TestAnOutageDoesNotUseUpAQuorumQueuesDeliveryLimit(t *testing.T) {
	cfg := testConfig
	cfg.URL = servers.OwnRabbit(t).URL()
	conn, err := amqp.Dial(cfg.URL)
	require.NoError(t, err)
	defer conn.Close()
	ch, err := conn.Channel()
	require.NoError(t, err)
	_, err = ch.QueueDeclare(cfg.Queue, true, false, false, false,
		amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 1, "x-dead-letter-exchange": cfg.DeadExchange})
	require.NoError(t, err)
	queue := func(name string) amqp.Queue {
		q, err := ch.QueueDeclarePassive(name, true, false, false, false, nil)
		assert.NoError(t, err)
		return q
	}
	publish := func(body string) {
		require.NoError(t, ch.Publish("", cfg.Queue, false, false, amqp.Publishing{MessageId: "id", Body: []byte(body)}))
	}
	eventually := func(what string, holds func() bool) {
		require.Eventually(t, holds, time.Minute, 20*time.Millisecond, what)
	}

	var down atomic.Bool
	var failures atomic.Int64
	s := newTestSubscriber(cfg)
	s.holdLimit = 2 * time.Second
	runRouter(t, servers.MigratedDB(t), s, consumer.Handler[string]{
		Name:   "test",
		Decode: func(r consumer.Record) (string, error) { return string(r.Payload), nil },
		Key:    func(body string) consumer.Key { return consumer.KeyOf([]byte(body)) },
		HandleBatch: func(_ context.Context, bodies []string) error {
			if down.Load() {
				failures.Add(1)
				return fault.Outage(fault.Postgres, errors.New("it is down"))
			}
			if bodies[0] == "refused" {
				return errors.New("a trigger refuses it")
			}
			return nil
		},
	})
	eventually("the queue is read", func() bool { return queue(cfg.Queue).Consumers > 0 })

	down.Store(true)
	publish("valid")
	eventually("the outage has lasted several hold limits", func() bool { return failures.Load() > 10 })
	assert.Zero(t, queue(cfg.Queue).Consumers)
	require.Zero(t, queue(cfg.DeadQueue).Messages)
	down.Store(false)
	eventually("it is acknowledged", func() bool { return count(t, s.metrics.processed) == 1 })
	assert.Zero(t, queue(cfg.DeadQueue).Messages)

	publish("refused")
	eventually("a message that fails with no server down is given up", func() bool { return queue(cfg.DeadQueue).Messages > 0 })
	dead, _, err := ch.Get(cfg.DeadQueue, true)
	require.NoError(t, err)
	assert.Equal(t, "refused", string(dead.Body))
	assert.Equal(t, "id", dead.MessageId)
	assert.Equal(t, "a trigger refuses it", dead.Headers[errorHeader])
}
