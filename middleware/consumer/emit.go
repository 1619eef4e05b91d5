package consumer

import (
	"context"
	"fmt"
	"slices"

	"sluice/middleware/fault"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/go-json-experiment/json"
)

// MaxEmitBytes keeps a message within any broker's default limit, so that it
// cannot block the outbox.
const MaxEmitBytes = 900_000

type emitterKey struct{}

type emitter struct {
	topics []string
	send   func(topic string, msgs ...*message.Message) error
}

// WithEmitter returns a context in which Emit hands messages for the topics to send.
func WithEmitter(ctx context.Context, topics []string, send func(topic string, msgs ...*message.Message) error) context.Context {
	return context.WithValue(ctx, emitterKey{}, emitter{topics, send})
}

// Emit publishes a follow-up event: bytes as they are, and any other value as JSON.
func Emit(ctx context.Context, topic, key string, value any) (err error) {
	e, _ := ctx.Value(emitterKey{}).(emitter)
	if !slices.Contains(e.topics, topic) {
		return fault.Permanent(fmt.Errorf("cannot emit to %q: it needs the context of a handler that lists the topic in Emits", topic))
	}
	payload, isBytes := value.([]byte)
	if !isBytes {
		payload, err = json.Marshal(value)
		if err != nil {
			return fault.Permanent(err)
		}
	}
	if len(key)+len(payload) > MaxEmitBytes {
		return fault.Permanent(fmt.Errorf("cannot emit to %q: the message is larger than %d bytes", topic, MaxEmitBytes))
	}
	return e.send(topic, NewMessage(ctx, key, payload))
}
