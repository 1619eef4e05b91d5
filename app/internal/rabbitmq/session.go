package rabbitmq

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/cenkalti/backoff/v5"
	amqp "github.com/rabbitmq/amqp091-go"

	"sluice/app/internal/dispatch"
	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/middleware/health"
)

var (
	errHeldTooLong   = errors.New("a message has been in flight for too long")
	errChannelClosed = errors.New("the channel has closed")
)

// channel is what a session needs of an amqp.Channel.
type channel interface {
	Ack(tag uint64, multiple bool) error
	Close() error
}

// session feeds the messages of one AMQP channel to a dispatcher, and acknowledges those that are done.
type session struct {
	*Subscriber
	channel     channel
	deadLetters message.Publisher
	// work is the context of the messages. It outlasts the channel.
	work context.Context
	// reading ends when the channel is closed, or must be. Nothing can be acknowledged after that.
	reading     context.Context
	stopReading context.CancelCauseFunc

	mu      sync.Mutex
	unacked []uint64 // the delivery tags in flight, in order
}

func (s *Subscriber) newSession(work context.Context, ch channel, deadLetters message.Publisher) *session {
	reading, stop := context.WithCancelCause(work)
	return &session{Subscriber: s, channel: ch, deadLetters: deadLetters, work: work, reading: reading, stopReading: stop}
}

// run returns when ctx ends, the channel closes, or a message is held for longer than holdLimit.
//
// It returns only once the router has finished the messages in flight, even if RabbitMQ has taken them back.
// So the queue is not read again before an outage is over, and an outage of any length costs one delivery.
func (s *session) run(ctx context.Context, deliveries <-chan amqp.Delivery) error {
	var closing sync.WaitGroup
	defer closing.Wait()
	closing.Go(func() {
		<-s.reading.Done()
		_ = s.channel.Close()
	})
	d := &dispatch.Dispatcher[source]{
		Router: s.messages, MaxBatch: consumer.DefaultMaxBatch, Work: s.work, BeforeSend: s.setOffset, AfterReply: s.complete,
	}
	s.read(ctx, deliveries, d)
	d.Wait()
	s.stopReading(ctx.Err())
	return context.Cause(s.reading)
}

func (s *session) read(ctx context.Context, deliveries <-chan amqp.Delivery, d *dispatch.Dispatcher[source]) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.reading.Done():
			return
		case delivery, open := <-deliveries:
			if !open {
				s.stopReading(errChannelClosed)
				return
			}
			r := newRecord(s.cfg.Queue, delivery)
			s.track(r)
			d.Add(r)
		}
	}
}

// track counts a record as in flight.
func (s *session) track(r *record) {
	r.Source.holdTimer = time.AfterFunc(s.holdLimit, s.leaveQueue)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unacked = append(s.unacked, r.Source.tag)
}

func (s *session) leaveQueue() {
	if s.reading.Err() == nil {
		s.warn("leaving the queue until the messages in flight are handled", errHeldTooLong)
		s.stopReading(errHeldTooLong)
	}
}

// setOffset gives an offset to a record that is alone, as only such a record can become a dead letter.
func (s *session) setOffset(batch []*record) {
	if len(batch) == 1 {
		batch[0].Offset = offsetOf(batch[0].Record, s.scrub)
	}
}

// complete acknowledges the records of a batch that are done. If the channel has closed, RabbitMQ delivers them again instead.
func (s *session) complete(batch []*record) {
	var tags []uint64
	rejected := 0
	for _, r := range batch {
		if !r.Done {
			continue
		}
		if r.Err != nil {
			if err := s.copyToDeadLetterExchange(r); err != nil {
				return
			}
			rejected++
		}
		r.Source.holdTimer.Stop()
		tags = append(tags, r.Source.tag)
	}
	if len(tags) > 0 && s.reading.Err() == nil && s.ack(tags) == nil {
		s.metrics.rejected.Add(float64(rejected))
		s.metrics.processed.Add(float64(len(tags) - rejected))
	}
}

// copyToDeadLetterExchange publishes with a confirm, and tries again for as long as the channel is open.
// To reject the message instead would drop it, if the queue's owner gave the queue no dead-letter exchange.
func (s *session) copyToDeadLetterExchange(r *record) error {
	task := health.Watch(s.work, readJob, 0)
	defer task.Close()
	publish := func() (struct{}, error) {
		if err := s.reading.Err(); err != nil {
			return struct{}{}, err
		}
		return struct{}{}, s.deadLetters.Publish(string(r.Key), deadLetter(r))
	}
	report := func(err error, _ time.Duration) {
		s.warn("publishing to the dead-letter exchange failed", err)
		task.End(fault.Outage(fault.RabbitMQ, err))
	}
	_, err := backoff.Retry(s.reading, publish, backoff.WithBackOff(newBackoff()), backoff.WithNotify(report))
	return err
}

// ack sends one acknowledgement for all the tags if they are the oldest in flight, and else one for each.
func (s *session) ack(tags []uint64) error {
	slices.Sort(tags) // a batch that is redelivered may join pieces of several
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.Equal(tags, s.unacked[:len(tags)]) {
		s.unacked = s.unacked[len(tags):]
		return s.channel.Ack(tags[len(tags)-1], true)
	}
	s.unacked = slices.DeleteFunc(s.unacked, func(tag uint64) bool {
		_, found := slices.BinarySearch(tags, tag)
		return found
	})
	for _, tag := range tags {
		if err := s.channel.Ack(tag, false); err != nil {
			return err
		}
	}
	return nil
}
