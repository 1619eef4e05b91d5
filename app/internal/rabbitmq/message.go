package rabbitmq

import (
	"fmt"
	"maps"
	"time"

	wmamqp "github.com/ThreeDotsLabs/watermill-amqp/v3/pkg/amqp"
	"github.com/ThreeDotsLabs/watermill/message"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/zeebo/xxh3"

	"sluice/app/internal/dispatch"
	"sluice/middleware/consumer"
	"sluice/middleware/postgres"
)

const (
	// errorHeader says why a message is on the dead-letter queue.
	errorHeader   = "x-sluice-error"
	maxErrorBytes = 1000
)

// record is one message of the queue. Its Key is the routing key.
type record = dispatch.Record[source]

type source struct {
	tag       uint64
	messageID string
	holdTimer *time.Timer // fires if the message is still in flight after holdLimit
}

// newRecord reads any message, also one with headers that are not text, such as a quorum queue's x-delivery-count.
func newRecord(queue string, d amqp.Delivery) *record {
	r := &record{Source: source{tag: d.DeliveryTag, messageID: d.MessageId}}
	r.Origin = consumer.Origin{Topic: queue, Timestamp: time.UnixMilli(0)}
	r.Key, r.Payload = []byte(d.RoutingKey), d.Body
	if len(d.Headers) > 0 {
		r.Headers = make(message.Metadata, len(d.Headers))
	}
	for name, value := range d.Headers {
		r.Headers[name] = fmt.Sprint(value)
	}
	return r
}

// offsetOf makes up for the offsets that a queue lacks. It hashes the body, so a message that is delivered twice
// is one dead letter. The body is scrubbed first, or a card number could be guessed from the hash.
//
// An offset does not identify a record that is in a batch, so a handler must not leave its deduplication key to the default.
func offsetOf(r consumer.Record, scrub consumer.Scrubber) int64 {
	const maxExactInJSON = 1<<53 - 1
	_, payload := scrub(r.Key, r.Payload)
	return int64(xxh3.Hash(payload) & maxExactInJSON)
}

// deadLetter returns the message as it arrived, with the cause of its failure.
func deadLetter(r *record) *message.Message {
	msg := message.NewMessage(r.Source.messageID, r.Payload)
	maps.Copy(msg.Metadata, r.Headers)
	msg.Metadata[errorHeader] = postgres.CleanText(r.Err.Error(), maxErrorBytes)
	return msg
}

// marshaler writes the messages of the dead-letter queue.
type marshaler struct{ wmamqp.DefaultMarshaler }

func (marshaler) Marshal(msg *message.Message) (amqp.Publishing, error) {
	headers := amqp.Table{}
	for name, value := range msg.Metadata {
		headers[name] = value
	}
	return amqp.Publishing{MessageId: msg.UUID, Headers: headers, Body: msg.Payload, DeliveryMode: amqp.Persistent}, nil
}
