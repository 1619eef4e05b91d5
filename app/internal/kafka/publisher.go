package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"

	"sluice/middleware/fault"
	"sluice/middleware/groupcommit"
)

// PublishTimeout bounds a publish, so that a caller hears of an outage in time to act.
const PublishTimeout = 3500 * time.Millisecond

// MaxRecordBytes is within a broker's default limit.
const MaxRecordBytes = 1_000_000

// Publisher is a message.Publisher whose concurrent calls share a round trip.
// An error does not mean that nothing was written.
//
// It is built on franz-go, since Sarama passes each record through five goroutines.
type Publisher struct {
	client  *kgo.Client
	batcher *groupcommit.Batcher[*pendingRecord, struct{}]
	purges  rate.Sometimes
}

// maxFlushWait is how long a batch holds up the next. A broker that is silent for longer delays only its own partitions.
const maxFlushWait = 50 * time.Millisecond

// NewPublisher does not connect until it is used.
func NewPublisher(cfg Config) (*Publisher, error) {
	// Idempotence and acknowledgement by all replicas are the defaults.
	client, err := cfg.Client(
		kgo.RecordPartitioner(partitioner{}),
		kgo.ProducerBatchMaxBytes(MaxRecordBytes),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerLinger(5*time.Millisecond),   // a flush cuts it short, and so sends one request
		kgo.AllowIdempotentProduceCancellation(), // or an order that got a 503 could arrive an hour later
		kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }),
		kgo.MaxBufferedRecords(1<<18), // a silent broker's records must leave room for the others
		kgo.DialTimeout(dialTimeout),
		kgo.MetadataMinAge(100*time.Millisecond),
		kgo.MetadataMaxAge(metadataAge),
	)
	if err != nil {
		return nil, err
	}
	p := &Publisher{client: client, purges: rate.Sometimes{Interval: time.Second}}
	p.batcher = groupcommit.New(groupcommit.Options{Max: 2048, Timeout: PublishTimeout}, p.flush)
	return p, nil
}

// Publish returns once Kafka has acknowledged all messages.
func (p *Publisher) Publish(topic string, msgs ...*message.Message) error {
	return errors.Join(p.PublishEach(topic, msgs...)...)
}

// PublishEach writes the messages in order, and returns each one's error.
func (p *Publisher) PublishEach(topic string, msgs ...*message.Message) []error {
	all, errs := make([]*pendingRecord, len(msgs)), make([]error, len(msgs))
	for i, msg := range msgs {
		all[i] = &pendingRecord{Record: outgoing(topic, msg)}
	}
	if len(msgs) == 1 {
		_, errs[0] = p.batcher.Do(msgs[0].Context(), all[0])
	} else {
		for i, ticket := range p.batcher.StartAll(all) {
			_, errs[i] = ticket.Wait(msgs[i].Context())
		}
	}
	for i, record := range all {
		if errs[i] == nil {
			errs[i] = record.await(msgs[i].Context())
		}
		if errors.Is(errs[i], kerr.UnknownTopicID) {
			// The topic was recreated, and the client still has the old one's id.
			p.purges.Do(func() { p.client.PurgeTopicsFromProducing(topic) })
		}
		errs[i] = classify(errs[i])
	}
	return errs
}

func classify(err error) error {
	if errors.Is(err, kerr.MessageTooLarge) {
		return fmt.Errorf("%w: %w", fault.ErrTooLarge, err)
	}
	return fault.Outage(fault.Kafka, err)
}

func (p *Publisher) flush(ctx context.Context, calls []groupcommit.Call[*pendingRecord, struct{}]) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	batch := newProduceBatch(ctx, len(calls))
	for _, call := range calls {
		call.In.batch = batch
		p.client.Produce(batch, &call.In.Record, call.In.complete)
	}
	waiting, stop := context.WithTimeout(batch, maxFlushWait)
	defer stop()
	_ = p.client.Flush(waiting) // each record has its own result
	return nil
}

// Close fails what has not been acknowledged.
func (p *Publisher) Close() error {
	p.client.Close()
	return nil
}
