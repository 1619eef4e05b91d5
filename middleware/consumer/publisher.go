package consumer

import "github.com/ThreeDotsLabs/watermill/message"

// BatchPublisher writes messages in order, and returns each one's error.
type BatchPublisher interface {
	PublishEach(topic string, msgs ...*message.Message) []error
}
