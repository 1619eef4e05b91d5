package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/IBM/sarama"
	wmkafka "github.com/ThreeDotsLabs/watermill-kafka/v3/pkg/kafka"
	"github.com/ThreeDotsLabs/watermill/message"

	"sluice/middleware"
	"sluice/middleware/batch"
)

// PublishTimeout bounds a publish, so that a caller hears of an outage in time to act.
const PublishTimeout = 3500 * time.Millisecond

// Limits on one record. A dead letter needs room for the largest ordinary record plus its own headers.
const (
	MaxRecordBytes     = 1_000_000
	MaxDeadLetterBytes = 8 << 20
)

// Publisher is a message.Publisher whose concurrent calls share a round trip.
// An error does not mean that nothing was written.
type Publisher struct {
	watermill *wmkafka.Publisher
	producer  *gatherer
	batcher   *batch.Batcher[outgoing, struct{}]

	mu     sync.Mutex // held during a flush: Sarama panics on a send after Close
	closed bool
}

type outgoing struct {
	topic string
	msg   *message.Message
}

// NewPublisher connects a publisher of records up to maxBytes.
func NewPublisher(cfg Config, maxBytes int, log *slog.Logger) (*Publisher, error) {
	settings, err := cfg.producer(maxBytes)
	if err != nil {
		return nil, err
	}
	p := &Publisher{producer: &gatherer{}}
	p.batcher = batch.New(batch.Options{Max: 2048, Timeout: PublishTimeout}, p.flush)
	p.watermill, err = wmkafka.NewPublisher(wmkafka.PublisherConfig{
		Brokers:               cfg.Brokers,
		Marshaler:             marshaler{},
		OverwriteSaramaConfig: settings,
		Tracer:                p.producer,
	}, WatermillLogger(log))
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Publish returns once Kafka has acknowledged all messages.
func (p *Publisher) Publish(topic string, msgs ...*message.Message) error {
	return errors.Join(p.PublishEach(topic, msgs...)...)
}

// PublishEach writes the messages in order, and returns each one's error.
func (p *Publisher) PublishEach(topic string, msgs ...*message.Message) []error {
	if len(msgs) == 1 {
		_, err := p.batcher.Do(msgs[0].Context(), outgoing{topic, msgs[0]})
		return []error{classify(err)}
	}
	all, errs := make([]outgoing, len(msgs)), make([]error, len(msgs))
	for i, msg := range msgs {
		all[i] = outgoing{topic, msg}
	}
	for i, ticket := range p.batcher.StartAll(all) {
		_, err := ticket.Wait(msgs[i].Context())
		errs[i] = classify(err)
	}
	return errs
}

func classify(err error) error {
	if err == nil {
		return nil
	}
	// Sarama reports a record over its own limit as a configuration error.
	if _, overLimit := errors.AsType[sarama.ConfigurationError](err); overLimit || errors.Is(err, sarama.ErrMessageSizeTooLarge) {
		return fmt.Errorf("%w: %w", middleware.ErrTooLarge, err)
	}
	return middleware.Outage(middleware.Kafka, err)
}

func (p *Publisher) flush(ctx context.Context, calls []batch.Call[outgoing, struct{}]) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return errors.New("the publisher is closed")
	}
	p.producer.records = make([]*sarama.ProducerMessage, 0, len(calls))
	run := make([]*message.Message, 0, len(calls))
	for i, call := range calls {
		run = append(run, call.In.msg)
		if i+1 == len(calls) || calls[i+1].In.topic != call.In.topic {
			if err := p.watermill.Publish(call.In.topic, run...); err != nil {
				return err
			}
			run = run[:0]
		}
	}
	err := p.producer.SendMessagesContext(ctx, p.producer.records)
	failures, partial := errors.AsType[sarama.ProducerErrors](err)
	if !partial {
		return err
	}
	for _, failure := range failures {
		calls[failure.Msg.Metadata.(int)].Err = failure.Err
	}
	return nil
}

// Close waits for the round trip that is under way.
func (p *Publisher) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	return p.watermill.Close()
}

// gatherer stands in for watermill-kafka's producer, which is called once per
// message. It collects the records, for flush to send together.
type gatherer struct {
	hooks
	sarama.SyncProducerContext
	records []*sarama.ProducerMessage
}

func (g *gatherer) WrapSyncProducer(_ *sarama.Config, p sarama.SyncProducer) sarama.SyncProducer {
	g.SyncProducerContext = p.(sarama.SyncProducerContext)
	return g
}

func (g *gatherer) SendMessage(record *sarama.ProducerMessage) (partition int32, offset int64, err error) {
	record.Metadata = len(g.records)
	g.records = append(g.records, record)
	return 0, 0, nil
}
