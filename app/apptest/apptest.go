// Package apptest is for testing your own handlers and signals: Call and CallBatch
// need no server, and Start runs all of Sluice on those of `sluice dev`.
package apptest

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/ThreeDotsLabs/watermill/message"

	"sluice/app"
	"sluice/middleware/consumer"
	"sluice/middleware/fault"
)

// Message is one that a handler emitted.
type Message struct{ Topic, Key, Value string }

// Call decodes a payload and gives it to the handler once, with no middleware, and returns what the handler emitted.
// HandleBatch gets a batch of one, and the error of a BatchError is returned as that value's own.
func Call[T any](ctx context.Context, h app.Handler[T], payload string) (emitted []Message, err error) {
	if h.HandleBatch != nil {
		emitted, err = CallBatch(ctx, h, payload)
		if failed, ok := errors.AsType[app.BatchError](err); ok {
			return emitted, failed[0]
		}
		return emitted, err
	}
	values, err := decode(h, payload)
	if err != nil {
		return nil, err
	}
	if h.Handle == nil {
		return nil, errors.New("HandleTx needs a database; use apptest.Start")
	}
	var out recorder
	err = h.Handle(consumer.WithEmitter(ctx, h.Emits, out.publish), values[0])
	return out.messages, err
}

// CallBatch decodes the payloads and gives them to the handler's HandleBatch in one call, with no middleware.
// It returns the events that would be published: none after an error other than a BatchError.
func CallBatch[T any](ctx context.Context, h app.Handler[T], payloads ...string) (emitted []Message, err error) {
	values, err := decode(h, payloads...)
	if err != nil {
		return nil, err
	}
	if h.HandleBatch == nil {
		return nil, errors.New("the handler has no HandleBatch; use apptest.Call")
	}
	var out recorder
	err = h.HandleBatch(consumer.WithEmitter(ctx, h.Emits, out.publish), values)
	failed, partial := errors.AsType[app.BatchError](err)
	if err != nil && !partial {
		return nil, err
	}
	for i := range failed {
		if i < 0 || i >= len(values) {
			return nil, fmt.Errorf("the BatchError has the index %d, and the batch %d values", i, len(values))
		}
	}
	return out.messages, failed.OrNil()
}

// decode checks the handler, and decodes each payload as it would.
func decode[T any](h app.Handler[T], payloads ...string) (values []T, err error) {
	if err := h.Check(); err != nil {
		return nil, err
	}
	if h.Decode == nil {
		h.Decode = consumer.DecodeJSON[T]
	}
	for _, payload := range payloads {
		value, err := h.Decode(app.Record{Origin: consumer.Origin{Topic: h.Topic}, Payload: []byte(payload)})
		if err != nil {
			return nil, app.Permanent(err)
		}
		values = append(values, value)
	}
	return values, nil
}

// recorder keeps what a handler emits, from any goroutine.
type recorder struct {
	mu       sync.Mutex
	messages []Message
}

func (r *recorder) publish(topic string, msgs ...*message.Message) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, msg := range msgs {
		r.messages = append(r.messages, Message{topic, msg.Metadata[consumer.KeyMetadata], string(msg.Payload)})
	}
	return nil
}

// GivesUp reports whether a handler's error makes a dead letter at once.
func GivesUp(err error) bool { return fault.IsFinal(err) }
