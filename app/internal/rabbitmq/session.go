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

	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/middleware/health"
)

const (
	// slowBatch is how long a batch that is not full waits for the one before it.
	slowBatch = 50 * time.Millisecond
	// resendPause follows the Nack of a single record, whose error got past all middleware.
	resendPause = 500 * time.Millisecond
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

// session delivers the messages of one AMQP channel to the router, in batches.
type session struct {
	*Subscriber
	channel     channel
	deadLetters message.Publisher
	// work is the context of the messages. It outlasts the channel.
	work context.Context
	// reading ends when the channel is closed, or must be. Nothing can be acknowledged after that.
	reading     context.Context
	stopReading context.CancelCauseFunc
	batches     sync.WaitGroup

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
	s.read(ctx, deliveries)
	s.batches.Wait()
	s.stopReading(ctx.Err())
	return context.Cause(s.reading)
}

// read forms each batch from what arrived while the one before it ran.
// So a lone message waits for nothing, and batches grow with the load.
func (s *session) read(ctx context.Context, deliveries <-chan amqp.Delivery) {
	var waiting []*record
	var previous <-chan struct{} // nil once the previous batch has ended, or is slow
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.reading.Done():
			return
		case <-previous:
			previous = nil
		case d, open := <-deliveries:
			if !open {
				s.stopReading(errChannelClosed)
				return
			}
			waiting = append(waiting, newRecord(s.cfg.Queue, d))
		}
		if len(waiting) >= consumer.DefaultMaxBatch || len(waiting) > 0 && previous == nil {
			previous = s.start(waiting)
			waiting = nil
		}
	}
}

// start delivers a batch in the background. The channel that it returns is closed when the batch has ended, or is slow.
func (s *session) start(batch []*record) <-chan struct{} {
	s.mu.Lock()
	s.unacked = append(s.unacked, tagsOf(batch)...)
	s.mu.Unlock()

	running, end := context.WithTimeout(s.work, slowBatch)
	held := time.AfterFunc(s.holdLimit, func() {
		s.warn("leaving the queue until the messages in flight are handled", errHeldTooLong)
		s.stopReading(errHeldTooLong)
	})
	s.batches.Go(func() {
		defer end()
		defer held.Stop()
		s.deliver(batch)
	})
	return running.Done()
}

// deliver sends records to the router until all are done. After a Nack, those with an error
// of their own go again alone, and the others in halves, as nothing says which is at fault.
func (s *session) deliver(batch []*record) {
	s.send(batch)
	for len(batch) == 1 && !batch[0].Done && s.work.Err() == nil {
		sleep(s.work, resendPause)
		batch[0].Err = nil
		s.send(batch)
	}
	var done, unfinished []*record
	var pieces [][]*record
	for _, r := range batch {
		switch {
		case r.Done:
			done = append(done, r)
		case r.Err != nil:
			r.Err = nil
			pieces = append(pieces, []*record{r})
		default:
			unfinished = append(unfinished, r)
		}
	}
	s.complete(done)
	if s.work.Err() != nil {
		return
	}
	pieces = slices.AppendSeq(pieces, slices.Chunk(unfinished, (len(batch)+1)/2))
	var redeliveries sync.WaitGroup
	for _, piece := range pieces {
		redeliveries.Go(func() { s.deliver(piece) })
	}
	redeliveries.Wait()
}

// send gives the router one message, and waits for its Ack or Nack.
func (s *session) send(batch []*record) {
	deliveries := make([]*consumer.Delivery, len(batch))
	for i, r := range batch {
		deliveries[i] = &r.Delivery
	}
	if len(batch) == 1 { // only a record that is alone can become a dead letter
		batch[0].Offset = offsetOf(batch[0].Record, s.scrub)
	}
	msg := consumer.NewBatchMessage(s.work, deliveries)
	s.messages <- msg
	select {
	case <-msg.Acked():
		for _, d := range deliveries {
			d.Done = true
		}
	case <-msg.Nacked():
	}
}

// complete acknowledges records that are done. If the channel has closed, RabbitMQ delivers them again instead.
func (s *session) complete(done []*record) {
	rejected := 0
	for _, r := range done {
		if r.Err == nil {
			continue
		}
		if err := s.copyToDeadLetterExchange(r); err != nil {
			return
		}
		rejected++
	}
	if len(done) > 0 && s.reading.Err() == nil && s.ack(tagsOf(done)) == nil {
		s.metrics.rejected.Add(float64(rejected))
		s.metrics.processed.Add(float64(len(done) - rejected))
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
		return struct{}{}, s.deadLetters.Publish(string(r.Key), r.deadLetter())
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
