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
	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/middleware/health"
	"sluice/middleware/postgres"
)

const (
	// prefetch is how many messages are handled at once. Group commit needs many.
	prefetch = 1024

	firstPause, longestPause = 100 * time.Millisecond, 5 * time.Second
	reopenPause              = 250 * time.Millisecond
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
			health.Report(ctx, fault.Outage(fault.RabbitMQ, err))
		}))
}

// Run consumes until ctx ends, or until an outage has gone on for long. What is in flight then goes back
// to the queue. A quorum queue counts that against its delivery limit, so the next Run takes nothing until the outage is over.
func (c *Consumer) Run(ctx context.Context) error {
	if c.stalled != nil {
		err := c.Handle(ctx, c.stalled.Payload)
		if fault.IsPermanent(err) {
			err = c.Rejected(ctx, c.stalled, err)
		}
		if fault.IsOutage(err) {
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

// consume reads the queue, again after each loss of the connection, until ctx ends.
func (c *Consumer) consume(ctx context.Context, stop context.CancelCauseFunc) error {
	conn, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	deadQueue, err := wmamqp.NewPublisherWithConnection(wmamqp.Config{
		Marshaler:       marshaler{},
		TopologyBuilder: built{},
		Exchange:        wmamqp.ExchangeConfig{GenerateName: wmamqp.GenerateExchangeNameConstant(c.DeadExchange)},
		Publish:         wmamqp.PublishConfig{GenerateRoutingKey: func(key string) string { return key }, ConfirmDelivery: true},
	}, logger{c: c}, conn)
	if err != nil {
		return err
	}
	t := topology{c.Config, conn}
	for {
		err := t.build()
		if err == nil {
			err = t.onChannel(func(ch *amqp.Channel) error { return c.read(ctx, stop, ch, deadQueue) })
		}
		if ctx.Err() != nil {
			return nil
		}
		c.warn("waiting for RabbitMQ", err)
		health.Report(ctx, fault.Outage(fault.RabbitMQ, err))
		time.Sleep(reopenPause)
	}
}

// read uses one channel, where watermill-amqp's subscriber needs one for each message in flight. As
// those close, a message goes from one to the next, and uses up a quorum queue's delivery limit.
func (c *Consumer) read(ctx context.Context, stop context.CancelCauseFunc, ch *amqp.Channel, deadQueue message.Publisher) error {
	if err := ch.Qos(prefetch, 0, false); err != nil {
		return err
	}
	deliveries, err := ch.Consume(c.Queue, "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	health.Waiting(ctx)
	var handling sync.WaitGroup
	defer handling.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case d, open := <-deliveries:
			if !open {
				return errors.New("the channel has closed")
			}
			handling.Go(func() {
				msg := messageOf(d)
				switch outcome, err := c.settle(ctx, msg, deadQueue); {
				case err == nil:
					c.events.WithLabelValues(outcome).Inc()
					_ = d.Ack(false) // if the channel has closed, the message comes again
				case ctx.Err() == nil:
					stop(stall{err, msg})
				}
			})
		}
	}
}

// settle retries in place: each Nack would count against a quorum queue's delivery limit.
func (c *Consumer) settle(ctx context.Context, msg *message.Message, deadQueue message.Publisher) (outcome string, err error) {
	ctx, done := health.Fork(ctx)
	defer done()
	faults := 0
	return backoff.Retry(ctx, func() (string, error) {
		outcome, err := "processed", c.Handle(ctx, msg.Payload)
		if err != nil && !fault.IsOutage(err) && ctx.Err() == nil {
			faults++
			if fault.IsPermanent(err) || faults >= middleware.MaxFaults {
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
// A Nack would drop the message if the queue's owner gave it no dead-letter exchange.
func (c *Consumer) reject(ctx context.Context, msg *message.Message, cause error, deadQueue message.Publisher) error {
	if err := c.Rejected(ctx, msg, cause); err != nil {
		return err
	}
	dead := msg.Copy()
	dead.Metadata[errorHeader] = postgres.CleanText(cause.Error(), 1000)
	return deadQueue.Publish(msg.Metadata[consumer.KeyMetadata], dead)
}

// logger passes on the library's errors, and nothing else.
type logger struct {
	watermill.NopLogger
	c *Consumer
}

func (l logger) Error(msg string, err error, _ watermill.LogFields) { l.c.warn(msg, err) }

func (l logger) With(watermill.LogFields) watermill.LoggerAdapter { return l }
