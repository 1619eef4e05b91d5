// Package middleware decides what becomes of a message whose handler fails.
// A handler only returns an error. AddHandler lists the whole policy.
package middleware

import (
	"context"
	"log/slog"

	"github.com/ThreeDotsLabs/watermill/message"
	watermill "github.com/ThreeDotsLabs/watermill/message/router/middleware"

	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/middleware/health"
)

// Policy is what the middleware of all handlers share.
type Policy struct {
	Log     *slog.Logger
	Metrics *Metrics
	Marks   *Marks
	Poison  Poison
	// Publisher takes what handlers emit outside a transaction.
	Publisher    message.Publisher
	Transactions Transactions
	// Healthy probes the servers. While it fails, no error counts against a record.
	Healthy func(context.Context) error
	// Health, if set, tracks each message that is being retried.
	Health *health.Monitor
}

// Route is one subscription of a router. Its messages come from consumer.NewBatchMessage.
type Route struct {
	Name, Topic string
	Subscriber  message.Subscriber
	// Filters run before all other middleware, and mark as done the records that are not for the handler.
	Filters []message.HandlerMiddleware
}

// AddHandler adds a handler to the router, inside all middleware. They are listed from the outside in.
func AddHandler[T any](router *message.Router, p Policy, route Route, h consumer.Handler[T]) (*message.Handler, error) {
	// Without the filter, the poison queue would also take the victims of an outage or a shutdown.
	poisonQueue, err := watermill.PoisonQueueWithFilter(deadLetterWriter[T]{p, h}, p.Poison.Topic, fault.IsFinal)
	if err != nil {
		return nil, err
	}
	added := router.AddConsumerHandler(route.Name, route.Topic, route.Subscriber, callHandler(p, h))
	added.AddMiddleware(route.Filters...)
	added.AddMiddleware(
		p.Metrics.observe(h.Name),
		trace(h.Name),
		poisonQueue,
		p.retry(h.Name),
		describePanic,
		watermill.Recoverer, // inside the poison queue, or a panic would bypass it
		decode(h.Decode),
		p.deduplicate(h.Name, h.KeyFor),
		recordResults,
	)
	added.AddMiddleware(h.Middleware...)
	return added, nil
}

// AddDeadLetterHandler adds the handler that stores the dead letters themselves.
// It has nowhere to send a failure, so it takes each for an outage and never gives up.
func AddDeadLetterHandler(
	router *message.Router, p Policy, route Route, store func(context.Context, consumer.Record) error,
) *message.Handler {
	added := router.AddConsumerHandler(route.Name, route.Topic, route.Subscriber, func(msg *message.Message) error {
		return fault.Outage(fault.Postgres, store(msg.Context(), consumer.Deliveries(msg)[0].Record))
	})
	added.AddMiddleware(
		p.Metrics.observe(route.Name),
		p.retry(route.Name),
		describePanic,
		watermill.Recoverer,
		recordResults,
	)
	return added
}
