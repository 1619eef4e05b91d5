package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/middleware"
	"sluice/middleware/batch"
)

// PublishTimeout bounds a publish, so that a caller hears of an outage in time to act.
const PublishTimeout = 3500 * time.Millisecond

// MaxRecordBytes is within a broker's default limit.
const MaxRecordBytes = 1_000_000

// Publisher is a message.Publisher whose concurrent calls share a round trip.
// An error does not mean that nothing was written.
//
// It is built on franz-go. Sarama passes each record through five goroutines,
// which was a third of the cost of accepting an order.
type Publisher struct {
	client  *kgo.Client
	batcher *batch.Batcher[*kgo.Record, struct{}]
}

// NewPublisher does not connect until it is used.
func NewPublisher(cfg Config) (*Publisher, error) {
	// Idempotence, acknowledgement by all replicas and Java's partitioner are the defaults.
	client, err := cfg.Client(
		kgo.ProducerBatchMaxBytes(MaxRecordBytes),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerLinger(5*time.Millisecond),   // a flush cuts it short, and so sends one request
		kgo.AllowIdempotentProduceCancellation(), // or an order that got a 503 could arrive an hour later
		kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }),
		kgo.DialTimeout(dialTimeout),
		kgo.MetadataMinAge(100*time.Millisecond),
		kgo.MetadataMaxAge(metadataAge),
	)
	if err != nil {
		return nil, err
	}
	p := &Publisher{client: client}
	p.batcher = batch.New(batch.Options{Max: 2048, Timeout: PublishTimeout}, p.flush)
	return p, nil
}

// Publish returns once Kafka has acknowledged all messages.
func (p *Publisher) Publish(topic string, msgs ...*message.Message) error {
	return errors.Join(p.PublishEach(topic, msgs...)...)
}

// PublishEach writes the messages in order, and returns each one's error.
func (p *Publisher) PublishEach(topic string, msgs ...*message.Message) []error {
	if len(msgs) == 1 {
		_, err := p.batcher.Do(msgs[0].Context(), outgoing(topic, msgs[0]))
		return []error{classify(err)}
	}
	records, errs := make([]*kgo.Record, len(msgs)), make([]error, len(msgs))
	for i, msg := range msgs {
		records[i] = outgoing(topic, msg)
	}
	for i, ticket := range p.batcher.StartAll(records) {
		_, err := ticket.Wait(msgs[i].Context())
		errs[i] = classify(err)
	}
	return errs
}

func classify(err error) error {
	if errors.Is(err, kerr.MessageTooLarge) {
		return fmt.Errorf("%w: %w", middleware.ErrTooLarge, err)
	}
	return middleware.Outage(middleware.Kafka, err)
}

func (p *Publisher) flush(ctx context.Context, calls []batch.Call[*kgo.Record, struct{}]) error {
	records, produced := batch.Inputs(calls), make(chan kgo.ProduceResults, 1)
	// It outlasts ctx while a broker leaves its request unanswered.
	go func() { produced <- p.client.ProduceSync(ctx, records...) }()
	var results kgo.ProduceResults
	select {
	case results = <-produced:
	case <-ctx.Done():
		return ctx.Err()
	}
	if results.FirstErr() == nil {
		return nil
	}
	failures, recreated := map[*kgo.Record]error{}, map[string]bool{}
	for _, result := range results {
		if failures[result.Record] = result.Err; errors.Is(result.Err, kerr.UnknownTopicID) {
			recreated[result.Record.Topic] = true
		}
	}
	for topic := range recreated {
		p.client.PurgeTopicsFromProducing(topic) // the client would hold on to the old one's id
	}
	for i := range calls {
		calls[i].Err = failures[calls[i].In]
	}
	return nil
}

// Close fails what has not been acknowledged.
func (p *Publisher) Close() error {
	p.client.Close()
	return nil
}
