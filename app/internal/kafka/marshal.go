package kafka

import (
	"github.com/IBM/sarama"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/middleware/consumer"
)

// outgoing returns a plain record, which any client can read.
func outgoing(topic string, msg *message.Message) kgo.Record {
	record := kgo.Record{Topic: topic, Value: msg.Payload}
	for name, value := range msg.Metadata {
		switch {
		case name != consumer.KeyMetadata:
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
		case value != "":
			record.Key = []byte(value)
		}
	}
	return record
}

// marshaler converts watermill-kafka's messages to Sarama's.
type marshaler struct{}

func (marshaler) Marshal(topic string, msg *message.Message) (*sarama.ProducerMessage, error) {
	record := outgoing(topic, msg)
	out := &sarama.ProducerMessage{Topic: topic, Value: sarama.ByteEncoder(record.Value)}
	if record.Key != nil {
		out.Key = sarama.ByteEncoder(record.Key)
	}
	for _, header := range record.Headers {
		out.Headers = append(out.Headers, sarama.RecordHeader{Key: []byte(header.Key), Value: header.Value})
	}
	return out, nil
}

// Unmarshal is required by watermill-kafka, which never calls it: the dispatcher makes the messages.
func (marshaler) Unmarshal(record *sarama.ConsumerMessage) (*message.Message, error) {
	return message.NewMessage("", record.Value), nil
}

// hooks are the points at which watermill-kafka lets a tracer in. Sluice uses
// two of them to add batches and deadlines; this type leaves the rest alone.
type hooks struct{}

func (hooks) WrapConsumer(c sarama.Consumer) sarama.Consumer { return c }

func (hooks) WrapPartitionConsumer(c sarama.PartitionConsumer) sarama.PartitionConsumer { return c }

func (hooks) WrapConsumerGroupHandler(h sarama.ConsumerGroupHandler) sarama.ConsumerGroupHandler {
	return h
}

func (hooks) WrapSyncProducer(_ *sarama.Config, p sarama.SyncProducer) sarama.SyncProducer { return p }
