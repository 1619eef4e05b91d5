// Package middleware stands between the router and a handler. From the outside
// in: metrics, poison queue, retry, recoverer, decoding and deduplication.
// A handler only returns an error; what becomes of the message is decided here.
package middleware

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/ThreeDotsLabs/watermill/message"
	watermill "github.com/ThreeDotsLabs/watermill/message/router/middleware"
)

// Handler handles the messages of one topic, one at a time.
type Handler[T any] struct {
	Name  string
	Topic string
	Group string
	// Decode turns a record into a value. Its errors are permanent, unless
	// marked as an Outage.
	Decode func(Record) (T, error)
	// Key is the same for two values that need handling only once. If it is not
	// set, only deliveries of the very same record are.
	Key func(T) Key
	// Handle may see a value again after a crash, and must then do no harm.
	Handle func(context.Context, T) error
	// Undo, if set, takes back the unfinished work of a value that is given up on.
	Undo func(context.Context, T) error
}

// Stack is what the middleware of all handlers share.
type Stack struct {
	Log     *slog.Logger
	Metrics *Metrics
	Marks   *Marks
	Poison  Poison
	// Healthy probes the servers. While it fails, no error counts against a message.
	Healthy func(context.Context) error
}

// Wrap returns h inside all middleware.
func Wrap[T any](s Stack, h Handler[T]) (message.HandlerFunc, error) {
	poison, err := s.Poison.middleware(h.Name, s, func(d *delivery) error {
		if value, decoded := d.value.(T); decoded && h.Undo != nil {
			return h.Undo(d, value)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return chain(
		func(msg *message.Message) ([]*message.Message, error) {
			return nil, h.Handle(msg.Context(), deliveryOf(msg).value.(T))
		},
		s.Metrics.middleware(h.Name),
		poison,
		s.retry(h.Name, MaxFaults),
		watermill.Recoverer, // inside the poison queue, or a panic would bypass it
		decode(h.Decode),
		s.deduplicate(h.Name, func(d *delivery) Key {
			if h.Key == nil {
				return KeyOf(fmt.Appendf(nil, "%s %d %d %d", d.Topic, d.Partition, d.Offset, d.Timestamp.UnixMilli()))
			}
			return h.Key(d.value.(T))
		}),
	), nil
}

// WrapLastResort is Wrap for the handler of the dead letters themselves. It
// has nowhere to send a failure, so it never gives up.
func WrapLastResort(s Stack, name string, handle func(context.Context, Record) error) message.HandlerFunc {
	return chain(
		func(msg *message.Message) ([]*message.Message, error) {
			return nil, Outage(Postgres, handle(msg.Context(), RecordOf(msg)))
		},
		s.Metrics.middleware(name),
		s.retry(name, never),
		watermill.Recoverer,
	)
}

func chain(h message.HandlerFunc, outermostFirst ...message.HandlerMiddleware) message.HandlerFunc {
	for i := len(outermostFirst) - 1; i >= 0; i-- {
		h = outermostFirst[i](h)
	}
	return h
}

func decode[T any](decode func(Record) (T, error)) message.HandlerMiddleware {
	return func(next message.HandlerFunc) message.HandlerFunc {
		return func(msg *message.Message) ([]*message.Message, error) {
			// Once only: a retry must see the very value that the first attempt saw.
			if d := deliveryOf(msg); d.value == nil {
				value, err := decode(d.Record)
				if IsOutage(err) {
					return nil, err
				}
				if err != nil {
					return nil, Permanent(err)
				}
				d.value = value
			}
			return next(msg)
		}
	}
}
