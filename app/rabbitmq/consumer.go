package rabbitmq

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	wmamqp "github.com/ThreeDotsLabs/watermill-amqp/v3/pkg/amqp"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/cenkalti/backoff/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/time/rate"

	"sluice/middleware"
	"sluice/middleware/health"
)

const (
	// watermill-amqp has one message in flight on a channel, so group commit needs many.
	lanes    = 64
	prefetch = 16

	firstPause, longestPause = 100 * time.Millisecond, 5 * time.Second
	// holdLimit is far below RabbitMQ's consumer_timeout, each of which would count as one more delivery.
	holdLimit = 30 * time.Second
)

// Consumer reads one queue.
type Consumer struct {
	Config
	// Handle's error rejects the message if it is permanent, or keeps coming and is no outage. It may see a message again.
	Handle func(ctx context.Context, body []byte) error
	// Rejected is told of a message before it goes to the dead-letter queue.
	Rejected func(ctx context.Context, msg *message.Message, cause error) error

	log        *slog.Logger
	events     *prometheus.CounterVec
	reconnects prometheus.Counter
	dialed     atomic.Bool
	seldom     rate.Sometimes
	holdLimit  time.Duration
	stalled    *message.Message // the one that ended the last Run
}

// stall ends a Run in which a message has been failing for longer than holdLimit.
type stall struct {
	error
	msg *message.Message
}

// NewConsumer returns a Consumer that still needs Handle and Rejected.
func NewConsumer(cfg Config, log *slog.Logger, registry prometheus.Registerer) *Consumer {
	c := &Consumer{Config: cfg, log: log.With("queue", cfg.Queue), seldom: rate.Sometimes{Interval: 5 * time.Second}, holdLimit: holdLimit}
	c.events = promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "consumer_events_total", Help: "Messages from RabbitMQ, by what became of them.",
	}, []string{"outcome"})
	for _, outcome := range []string{"processed", "rejected", "requeued"} {
		c.events.WithLabelValues(outcome)
	}
	c.reconnects = promauto.With(registry).NewCounter(prometheus.CounterOpts{
		Name: "consumer_reconnects_total", Help: "Attempts to connect to RabbitMQ, after the first.",
	})
	return c
}

func newBackoff() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: firstPause, MaxInterval: longestPause, Multiplier: 2, RandomizationFactor: 0.2}
}

func (c *Consumer) warn(what string, err error) {
	c.seldom.Do(func() { c.log.Warn(what, "error", err) })
}

// connect waits for the broker. Once it has answered, watermill-amqp does the reconnecting.
func (c *Consumer) connect(ctx context.Context) (*wmamqp.ConnectionWrapper, error) {
	settings := wmamqp.ConnectionConfig{
		AmqpURI: c.URL,
		AmqpConfig: &amqp.Config{Heartbeat: 5 * time.Second, Dial: func(network, addr string) (net.Conn, error) {
			if c.dialed.Swap(true) {
				c.reconnects.Inc()
			}
			return amqp.DefaultDial(dialTimeout)(network, addr)
		}},
		Reconnect: &wmamqp.ReconnectConfig{
			BackoffInitialInterval: firstPause, BackoffMaxInterval: longestPause, BackoffMultiplier: 2, BackoffRandomizationFactor: 0.2,
		},
	}
	return backoff.Retry(ctx, func() (*wmamqp.ConnectionWrapper, error) { return wmamqp.NewConnection(settings, logger{c: c}) },
		backoff.WithBackOff(newBackoff()), backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(err error, _ time.Duration) {
			c.warn("waiting for RabbitMQ", err)
			health.Report(ctx, middleware.Outage(middleware.RabbitMQ, err))
		}))
}

// Run consumes until ctx ends, or until an outage has gone on for long. What is in flight then goes back
// to the queue. A quorum queue counts that against its delivery limit, so the next Run takes nothing until the outage is over.
func (c *Consumer) Run(ctx context.Context) error {
	if c.stalled != nil {
		err := c.Handle(ctx, c.stalled.Payload)
		if middleware.IsPermanent(err) {
			err = c.Rejected(ctx, c.stalled, err)
		}
		if middleware.IsOutage(err) {
			return err
		}
		c.stalled = nil
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	err := c.consume(ctx, stop)
	if stalled, ok := errors.AsType[stall](context.Cause(ctx)); ok {
		c.stalled = stalled.msg
		return stalled.error
	}
	return err
}

func (c *Consumer) consume(ctx context.Context, stop context.CancelCauseFunc) error {
	conn, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	same := func(topic string) string { return topic }
	settings := wmamqp.Config{
		Marshaler:       marshaler{},
		TopologyBuilder: topology{c.Config, conn},
		Exchange:        wmamqp.ExchangeConfig{GenerateName: wmamqp.GenerateExchangeNameConstant(c.DeadExchange)},
		Queue:           wmamqp.QueueConfig{GenerateName: same},
		QueueBind:       wmamqp.QueueBindConfig{GenerateRoutingKey: same},
		Publish:         wmamqp.PublishConfig{GenerateRoutingKey: same, ConfirmDelivery: true},
		Consume:         wmamqp.ConsumeConfig{Qos: wmamqp.QosConfig{PrefetchCount: prefetch}},
	}
	deadQueue, err := wmamqp.NewPublisherWithConnection(settings, logger{c: c}, conn)
	if err != nil {
		return err
	}
	subscriber, err := wmamqp.NewSubscriberWithConnection(settings, logger{c: c}, conn)
	if err != nil {
		return err
	}
	var running sync.WaitGroup
	defer running.Wait()
	defer stop(nil)
	defer subscriber.Close()
	for range lanes {
		// Not ctx: the library would go on reopening its channel when that has ended.
		msgs, err := subscriber.Subscribe(context.WithoutCancel(ctx), c.Queue)
		if err != nil {
			return err
		}
		running.Go(func() { c.lane(ctx, stop, msgs, deadQueue) })
	}
	health.Waiting(ctx)
	<-ctx.Done()
	return nil
}

func (c *Consumer) lane(ctx context.Context, stop context.CancelCauseFunc, msgs <-chan *message.Message, deadQueue message.Publisher) {
	ctx, done := health.Fork(ctx)
	defer done()
	for msg := range msgs {
		outcome, err := c.settle(ctx, msg, deadQueue)
		if err != nil {
			stop(stall{err, msg})
			continue
		}
		c.events.WithLabelValues(outcome).Inc()
		msg.Ack()
	}
}

// settle retries in place: each Nack would count against a quorum queue's delivery limit.
func (c *Consumer) settle(ctx context.Context, msg *message.Message, deadQueue message.Publisher) (outcome string, err error) {
	faults := 0
	return backoff.Retry(ctx, func() (string, error) {
		outcome, err := "processed", c.Handle(ctx, msg.Payload)
		if err != nil && !middleware.IsOutage(err) && ctx.Err() == nil {
			faults++
			if middleware.IsPermanent(err) || faults >= middleware.MaxFaults {
				outcome, err = "rejected", c.reject(ctx, msg, err, deadQueue)
			}
		}
		health.Report(ctx, err)
		return outcome, err
	}, backoff.WithBackOff(newBackoff()), backoff.WithMaxElapsedTime(c.holdLimit), backoff.WithNotify(func(err error, _ time.Duration) {
		c.events.WithLabelValues("requeued").Inc()
		c.warn("waiting to try an event again", err)
	}))
}

// reject publishes with a confirm, and leaves the acknowledgement for after.
// watermill-amqp's Nack either always requeues or never does, not even at a shutdown.
func (c *Consumer) reject(ctx context.Context, msg *message.Message, cause error, deadQueue message.Publisher) error {
	if err := c.Rejected(ctx, msg, cause); err != nil {
		return err
	}
	dead := msg.Copy()
	dead.Metadata[errorHeader] = middleware.Storable(cause.Error(), 1000)
	return deadQueue.Publish(msg.Metadata[middleware.KeyMetadata], dead)
}

// logger passes on the library's errors, which every lane has alike, and nothing else.
type logger struct {
	watermill.NopLogger
	c *Consumer
}

func (l logger) Error(msg string, err error, _ watermill.LogFields) { l.c.warn(msg, err) }

func (l logger) With(watermill.LogFields) watermill.LoggerAdapter { return l }
