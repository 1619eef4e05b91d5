// Package middleware stands between the router and a handler. From the outside
// in: metrics, poison queue, retry, recoverer, decoding, deduplication and the handler's own.
// A handler only returns an error; what becomes of the message is decided here.
package middleware

import (
	"context"
	"log/slog"
	"slices"

	"github.com/ThreeDotsLabs/watermill/message"
	watermill "github.com/ThreeDotsLabs/watermill/message/router/middleware"
	"github.com/jmoiron/sqlx"

	"sluice/middleware/health"
)

// Stack is what the middleware of all handlers share.
type Stack struct {
	Log     *slog.Logger
	Metrics *Metrics
	Marks   *Marks
	Poison  Poison
	// Publisher takes what handlers emit outside a transaction.
	Publisher    message.Publisher
	Transactions Transactions
	// Healthy probes the servers. While it fails, no error counts against a message.
	Healthy func(context.Context) error
	// Health, if set, hears of each message that is being retried.
	Health *health.Monitor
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
	builtIn := []message.HandlerMiddleware{
		s.Metrics.middleware(h.Name),
		poison,
		traceHandler(h.Name),
		s.retry(h.Name, MaxFaults),
		watermill.Recoverer, // inside the poison queue, or a panic would bypass it
		decode(h.Decode),
		s.deduplicate(h.Name, h.key),
	}
	return chain(func(msg *message.Message) ([]*message.Message, error) {
		return nil, h.handle(msg.Context(), &s, deliveryOf(msg))
	}, slices.Concat(builtIn, h.Middleware)...), nil
}

func (h *Handler[T]) handle(ctx context.Context, s *Stack, d *delivery) error {
	switch {
	case h.HandleTx != nil:
		return s.Transactions.once(ctx, h.Name, h.key(d), h.Emits, func(ctx context.Context, tx *sqlx.Tx) error {
			return h.HandleTx(ctx, tx, d.value.(T))
		})
	case len(h.Emits) > 0:
		ctx = WithEmitter(ctx, h.Emits, s.Publisher.Publish)
	}
	return h.Handle(ctx, d.value.(T))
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
