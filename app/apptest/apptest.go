// Package apptest is for testing your own handlers and signals: Call needs no
// server, and Start runs all of Sluice on those of `sluice dev`.
package apptest

import (
	"context"
	"errors"

	"github.com/ThreeDotsLabs/watermill/message"

	"sluice/app"
	"sluice/middleware/consumer"
	"sluice/middleware/fault"
)

// Message is one that a handler emitted.
type Message struct{ Topic, Key, Value string }

// Call decodes a payload and gives it to the handler's Handle once, with no middleware.
func Call[T any](ctx context.Context, h app.Handler[T], payload string) (emitted []Message, err error) {
	if err := h.Check(); err != nil {
		return nil, err
	}
	if h.Handle == nil {
		return nil, errors.New("HandleTx needs a database; use apptest.Start")
	}
	if h.Decode == nil {
		h.Decode = consumer.DecodeJSON[T]
	}
	value, err := h.Decode(app.Record{Origin: consumer.Origin{Topic: h.Topic}, Payload: []byte(payload)})
	if err != nil {
		return nil, app.Permanent(err)
	}
	err = h.Handle(consumer.WithEmitter(ctx, h.Emits, func(topic string, msgs ...*message.Message) error {
		for _, msg := range msgs {
			emitted = append(emitted, Message{topic, msg.Metadata[consumer.KeyMetadata], string(msg.Payload)})
		}
		return nil
	}), value)
	return emitted, err
}

// GivesUp reports whether a handler's error makes a dead letter at once.
func GivesUp(err error) bool { return fault.IsFinal(err) }
