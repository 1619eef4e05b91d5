package rabbitmq

import (
	"errors"
	"fmt"

	"github.com/ThreeDotsLabs/watermill/message"
	amqp "github.com/rabbitmq/amqp091-go"

	"sluice/middleware"
)

// errorHeader says, on the dead-letter queue, why a message is there.
const errorHeader = "x-sluice-error"

// marshaler reads any message. The default refuses headers that are not text,
// such as a quorum queue's x-delivery-count, and has them sent again for ever.
type marshaler struct{}

func (marshaler) Unmarshal(d amqp.Delivery) (*message.Message, error) {
	if d.Acknowledger == nil {
		return nil, errors.New("the channel has closed") // watermill-amqp takes that for an empty message
	}
	msg := message.NewMessage(d.MessageId, d.Body)
	for name, value := range d.Headers {
		msg.Metadata[name] = fmt.Sprint(value)
	}
	msg.Metadata[middleware.KeyMetadata] = d.RoutingKey
	return msg, nil
}

func (marshaler) Marshal(msg *message.Message) (amqp.Publishing, error) {
	headers := amqp.Table{}
	for name, value := range msg.Metadata {
		if name != middleware.KeyMetadata {
			headers[name] = value
		}
	}
	return amqp.Publishing{MessageId: msg.UUID, Headers: headers, Body: msg.Payload, DeliveryMode: amqp.Persistent}, nil
}
