package kafka

import (
	"github.com/IBM/sarama"
	"github.com/ThreeDotsLabs/watermill/message"

	"sluice/middleware"
)

// marshaler writes plain records that any client can read, and reads any record.
type marshaler struct{}

func (marshaler) Marshal(topic string, msg *message.Message) (*sarama.ProducerMessage, error) {
	record := &sarama.ProducerMessage{Topic: topic, Value: sarama.ByteEncoder(msg.Payload)}
	for name, value := range msg.Metadata {
		switch {
		case name != middleware.KeyMetadata:
			record.Headers = append(record.Headers, sarama.RecordHeader{Key: []byte(name), Value: []byte(value)})
		case value != "":
			record.Key = sarama.ByteEncoder(value)
		}
	}
	return record, nil
}

// Unmarshal never fails: an error here would bypass all middleware and stop the partition.
func (marshaler) Unmarshal(record *sarama.ConsumerMessage) (*message.Message, error) {
	msg := &message.Message{Payload: record.Value, Metadata: message.Metadata{}}
	for _, header := range record.Headers {
		msg.Metadata[string(header.Key)] = string(header.Value)
	}
	return msg, nil
}

// hooks are the points at which watermill-kafka lets a tracer in. Sluice uses
// two of them to add batching and lanes; this type leaves the rest alone.
type hooks struct{}

func (hooks) WrapConsumer(c sarama.Consumer) sarama.Consumer { return c }

func (hooks) WrapPartitionConsumer(c sarama.PartitionConsumer) sarama.PartitionConsumer { return c }

func (hooks) WrapConsumerGroupHandler(h sarama.ConsumerGroupHandler) sarama.ConsumerGroupHandler {
	return h
}

func (hooks) WrapSyncProducer(_ *sarama.Config, p sarama.SyncProducer) sarama.SyncProducer { return p }
