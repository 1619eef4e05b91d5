package kafka

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/IBM/sarama"
	wmkafka "github.com/ThreeDotsLabs/watermill-kafka/v3/pkg/kafka"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/twmb/franz-go/pkg/kerr"
)

// MaxDeadLetterBytes has room for the largest ordinary record, and a dead letter's own headers.
const MaxDeadLetterBytes = 8 << 20

// LetterPublisher is watermill-kafka's publisher, for the poison queue. Publisher cannot take
// dead letters: their limit would let a batch of ordinary records grow past what its topic accepts.
type LetterPublisher struct {
	watermill *wmkafka.Publisher

	mu sync.RWMutex // read-locked by each publish: Sarama panics on a send during Close
}

// NewLetterPublisher connects a LetterPublisher.
func NewLetterPublisher(cfg Config, log *slog.Logger) (*LetterPublisher, error) {
	settings, err := cfg.letterProducer()
	if err != nil {
		return nil, err
	}
	publisher, err := wmkafka.NewPublisher(wmkafka.PublisherConfig{
		Brokers:               cfg.Brokers,
		Marshaler:             marshaler{},
		OverwriteSaramaConfig: settings,
		Tracer:                timeoutProducer{},
	}, WatermillLogger(log))
	if err != nil {
		return nil, err
	}
	return &LetterPublisher{watermill: publisher}, nil
}

// Publish returns once Kafka has acknowledged all messages.
func (p *LetterPublisher) Publish(topic string, msgs ...*message.Message) error {
	p.mu.RLock()
	defer p.mu.RUnlock()
	err := p.watermill.Publish(topic, msgs...)
	// Sarama reports a record over its own limit as a configuration error.
	if _, overLimit := errors.AsType[sarama.ConfigurationError](err); overLimit || errors.Is(err, sarama.ErrMessageSizeTooLarge) {
		err = kerr.MessageTooLarge
	}
	return classify(err)
}

// Close waits for the publishes that are under way.
func (p *LetterPublisher) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.watermill.Close()
}

// timeoutProducer gives each send a deadline, which watermill-kafka does not.
type timeoutProducer struct {
	hooks
	sarama.SyncProducerContext
}

func (timeoutProducer) WrapSyncProducer(_ *sarama.Config, p sarama.SyncProducer) sarama.SyncProducer {
	return timeoutProducer{SyncProducerContext: p.(sarama.SyncProducerContext)}
}

func (p timeoutProducer) SendMessage(record *sarama.ProducerMessage) (partition int32, offset int64, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), PublishTimeout)
	defer cancel()
	return p.SendMessageContext(ctx, record)
}
