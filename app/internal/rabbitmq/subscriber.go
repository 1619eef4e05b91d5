// Package rabbitmq delivers the messages of a RabbitMQ queue to a Watermill router.
package rabbitmq

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	wmamqp "github.com/ThreeDotsLabs/watermill-amqp/v3/pkg/amqp"
	"github.com/ThreeDotsLabs/watermill/message"
	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/time/rate"

	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/middleware/health"
)

const (
	// prefetch is the most messages that RabbitMQ sends before any is acknowledged.
	prefetch = 1024
	// holdLimit is how long a message may stay unacknowledged. It is far below RabbitMQ's
	// consumer_timeout, which would take the message back and count a delivery each time.
	holdLimit = 30 * time.Second
	// drainTimeout is how long Close lets the messages in flight finish.
	drainTimeout = 5 * time.Second
	reopenPause  = 250 * time.Millisecond

	// readJob is the name under which /ready lists a subscription that keeps failing.
	readJob = "read from RabbitMQ"
)

var errDisconnected = errors.New("the connection is lost")

// Subscriber is a message.Subscriber for one queue. Its messages come from consumer.NewBatchMessage.
//
// A Nack is redelivered within the process. RabbitMQ never sees it, because a quorum queue
// counts each redelivery against its delivery limit, which an outage would soon use up.
// A record that the poison queue took is copied to the dead-letter exchange before it is acknowledged.
type Subscriber struct {
	cfg       Config
	scrub     consumer.Scrubber
	log       *slog.Logger
	metrics   *Metrics
	holdLimit time.Duration

	messages chan *message.Message
	// open ends when Close is called.
	open      context.Context
	close     context.CancelFunc
	running   sync.WaitGroup
	hasDialed atomic.Bool
	logLimit  rate.Sometimes
}

// NewSubscriber returns a Subscriber that has not connected yet. Scrub must be that of the poison queue.
func NewSubscriber(cfg Config, scrub consumer.Scrubber, log *slog.Logger, metrics *Metrics) *Subscriber {
	s := &Subscriber{
		cfg: cfg, scrub: scrub, log: log.With("queue", cfg.Queue), metrics: metrics, holdLimit: holdLimit,
		messages: make(chan *message.Message), logLimit: rate.Sometimes{Interval: 5 * time.Second},
	}
	s.open, s.close = context.WithCancel(context.Background())
	return s
}

// Subscribe reads the configured queue, and may be called once. It returns at once, and waits for RabbitMQ
// in the background. Only Close ends the subscription, because the router cancels ctx before its work has drained.
func (s *Subscriber) Subscribe(ctx context.Context, _ string) (<-chan *message.Message, error) {
	task := health.Watch(ctx, readJob, 0)
	work, stopWork := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(s.open, func() { time.AfterFunc(drainTimeout, stopWork) })
	s.running.Go(func() {
		defer close(s.messages)
		defer task.Close()
		defer stopWork()
		s.run(task.Context(s.open), work)
	})
	return s.messages, nil
}

// Close lets the messages in flight finish, and disconnects. RabbitMQ takes back those that are left.
func (s *Subscriber) Close() error {
	s.close()
	s.running.Wait()
	return nil
}

// run reads the queue until ctx ends, on a new channel whenever the last one has closed. Work is the context of the messages.
func (s *Subscriber) run(ctx, work context.Context) {
	conn, err := s.connect(ctx)
	if err != nil {
		return // ctx has ended
	}
	defer conn.Close()
	for ctx.Err() == nil {
		err := s.consume(ctx, work, conn)
		if ctx.Err() == nil && !errors.Is(err, errHeldTooLong) {
			s.reportOutage(ctx, err)
			sleep(ctx, reopenPause)
		}
	}
}

// consume reads the queue on one channel. watermill-amqp's subscriber needs a channel for each message
// in flight, and as those close, a message moves from one to the next and uses up its delivery limit.
func (s *Subscriber) consume(ctx, work context.Context, conn *wmamqp.ConnectionWrapper) error {
	if !conn.IsConnected() {
		return errDisconnected
	}
	t := topology{s.cfg, conn}
	if err := t.build(); err != nil {
		return err
	}
	deadLetters, err := s.newDeadLetterPublisher(conn)
	if err != nil {
		return err
	}
	return t.onChannel(func(ch *amqp.Channel) error {
		if err := ch.Qos(prefetch, 0, false); err != nil {
			return err
		}
		deliveries, err := ch.Consume(s.cfg.Queue, "", false, false, false, false, nil)
		if err != nil {
			return err
		}
		health.Waiting(ctx)
		return s.newSession(work, ch, deadLetters).run(ctx, deliveries)
	})
}

func (s *Subscriber) reportOutage(ctx context.Context, err error) {
	s.warn("waiting for RabbitMQ", err)
	health.Report(ctx, fault.Outage(fault.RabbitMQ, err))
}

func (s *Subscriber) warn(what string, err error) {
	s.logLimit.Do(func() { s.log.Warn(what, "error", err) })
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
