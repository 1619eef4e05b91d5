package rabbitmq

import (
	"fmt"

	wmamqp "github.com/ThreeDotsLabs/watermill-amqp/v3/pkg/amqp"
	"github.com/ThreeDotsLabs/watermill/message"
	amqp "github.com/rabbitmq/amqp091-go"

	"sluice/middleware/consumer"
)

// errorHeader says, on the dead-letter queue, why a message is there.
const errorHeader = "x-sluice-error"

// messageOf reads any message, also one with headers that are not text, such as a quorum queue's x-delivery-count.
func messageOf(d amqp.Delivery) *message.Message {
	msg := message.NewMessage(d.MessageId, d.Body)
	for name, value := range d.Headers {
		msg.Metadata[name] = fmt.Sprint(value)
	}
	msg.Metadata[consumer.KeyMetadata] = d.RoutingKey
	return msg
}

// marshaler writes the messages of the dead-letter queue.
type marshaler struct{ wmamqp.DefaultMarshaler }

func (marshaler) Marshal(msg *message.Message) (amqp.Publishing, error) {
	headers := amqp.Table{}
	for name, value := range msg.Metadata {
		if name != consumer.KeyMetadata {
			headers[name] = value
		}
	}
	return amqp.Publishing{MessageId: msg.UUID, Headers: headers, Body: msg.Payload, DeliveryMode: amqp.Persistent}, nil
}
