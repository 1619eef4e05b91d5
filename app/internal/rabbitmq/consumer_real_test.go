//go:build real

package rabbitmq

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/middleware/fault"
	"sluice/test/servers"
)

func TestAnOutageDoesNotUseUpAQuorumQueuesDeliveryLimit(t *testing.T) {
	url := servers.OwnRabbit(t).URL()
	cfg := Config{URL: url, Exchange: "in", Queue: "q", DeadExchange: "dead", DeadQueue: "dlq", RoutingKeys: []string{"k"}}
	conn, err := amqp.Dial(cfg.URL)
	require.NoError(t, err)
	defer conn.Close()
	ch, err := conn.Channel()
	require.NoError(t, err)
	_, err = ch.QueueDeclare(cfg.Queue, true, false, false, false,
		amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 3, "x-dead-letter-exchange": cfg.DeadExchange})
	require.NoError(t, err)
	queue := func(name string) amqp.Queue {
		q, err := ch.QueueDeclarePassive(name, true, false, false, false, nil)
		assert.NoError(t, err)
		return q
	}
	publish := func(body string) {
		require.NoError(t, ch.Publish("", cfg.Queue, false, false, amqp.Publishing{Body: []byte(body)}))
	}
	eventually := func(what string, holds func() bool) {
		require.Eventually(t, holds, time.Minute, 20*time.Millisecond, what)
	}

	var down atomic.Bool
	var failures, failedRuns atomic.Int64
	var applied, rejected sync.Map
	c := NewConsumer(cfg, slog.New(slog.DiscardHandler), nil)
	c.holdLimit = 4 * time.Second
	c.Rejected = func(_ context.Context, msg *message.Message, _ error) error {
		rejected.Store(string(msg.Payload), true)
		return nil
	}
	c.Handle = func(_ context.Context, body []byte) error {
		if down.Load() {
			failures.Add(1)
			return fault.Outage(fault.Postgres, errors.New("it is down"))
		}
		if string(body) == "cursed" {
			return errors.New("a trigger refuses it")
		}
		applied.Store(string(body), true)
		return nil
	}
	var running sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer running.Wait()
	defer stop()
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			if c.Run(ctx) != nil {
				failedRuns.Add(1)
			}
		}
	})
	eventually("the queue is read", func() bool { return queue(cfg.Queue).Consumers > 0 })

	down.Store(true)
	publish("valid")
	eventually("it has been tried more often than the limit", func() bool { return failures.Load() > 10 || queue(cfg.DeadQueue).Messages > 0 })
	require.Zero(t, queue(cfg.DeadQueue).Messages)
	eventually("the consumer lets go, and says why", func() bool { return failedRuns.Load() > 5 && queue(cfg.Queue).Consumers == 0 })
	down.Store(false)
	eventually("the queue is drained", func() bool { q := queue(cfg.Queue); return q.Consumers > 0 && q.Messages == 0 })
	_, done := applied.Load("valid")
	assert.True(t, done)
	assert.Zero(t, queue(cfg.DeadQueue).Messages)

	publish("cursed")
	eventually("a message that fails with no server down is given up", func() bool { _, ok := rejected.Load("cursed"); return ok })
}
