// Package router subscribes handlers to their topics, and runs them on a Watermill router.
// The middleware around each handler is listed in package middleware.
package router

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"sluice/app/internal/config"
	"sluice/app/internal/connect"
	"sluice/app/internal/kafka"
	"sluice/app/internal/loss"
	"sluice/app/internal/registry"
	"sluice/handlers/deadletter"
	"sluice/middleware"
	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/middleware/health"
)

// closeTimeout is how long the messages in flight have to finish at shutdown.
const closeTimeout = 20 * time.Second

// Router makes routes and runs them.
type Router struct {
	Topics  config.Topics
	Kafka   kafka.Config
	Admin   *kafka.Admin
	Policy  middleware.Policy
	Letters *deadletter.Store
	Losses  *loss.Store
	Log     *slog.Logger
	// OnDormant is told of each handler that its From keeps out of its group at the start.
	OnDormant func(context.Context, registry.Spec) error
}

// Prepare starts the handlers, and returns their routes. A dormant handler, which its From
// keeps out of its group, gets a chore instead, which runs it once From allows.
func (r *Router) Prepare(ctx context.Context, handlers []registry.Handler) (routes []Route, dormant []consumer.Chore, err error) {
	for _, h := range handlers {
		if err := r.start(ctx, h); err != nil {
			return nil, nil, err
		}
		own, err := r.routesOf(ctx, h)
		if err != nil {
			return nil, nil, err
		}
		if len(own) > 0 {
			routes = append(routes, own...)
			continue
		}
		dormant = append(dormant, r.runWhenDue(h))
		if err := r.OnDormant(ctx, h.Spec); err != nil {
			return nil, nil, err
		}
	}
	return routes, dormant, nil
}

// start calls the handler's Start, and waits out an outage.
func (r *Router) start(ctx context.Context, h registry.Handler) error {
	if h.Start == nil {
		return nil
	}
	return connect.Await(ctx, r.Log, "handler "+h.Name, func() error {
		err := h.Start(ctx)
		if err != nil && !fault.IsOutage(err) {
			return fault.Permanent(fmt.Errorf("handler %q cannot start: %w", h.Name, err))
		}
		return err
	})
}

// runWhenDue returns a chore that runs a dormant handler on a Watermill router of its own, once its From allows.
func (r *Router) runWhenDue(h registry.Handler) consumer.Chore {
	return consumer.Chore{Name: "run handler " + h.Name, Pause: time.Second, Do: func(ctx context.Context) error {
		routes, err := r.routesOf(ctx, h)
		if len(routes) == 0 {
			return err
		}
		health.Waiting(ctx)
		return r.Run(ctx, routes, func() {})
	}}
}

// Run runs the routes until ctx ends, and calls started once they are subscribed.
func (r *Router) Run(ctx context.Context, routes []Route, started func()) error {
	if err := r.watchForLosses(ctx, routes); err != nil {
		return IgnoreIfStopped(ctx, err)
	}
	router, err := message.NewRouter(message.RouterConfig{CloseTimeout: closeTimeout}, kafka.WatermillLogger(r.Log))
	if err != nil {
		return err
	}
	handlers := make(map[string]*message.Handler, len(routes))
	for _, route := range routes {
		route.Subscriber, err = r.subscriberOf(route)
		if err != nil {
			return err
		}
		defer route.Subscriber.Close() // a router that fails to start leaves those before it subscribed
		handlers[route.Name], err = route.addTo(router, r.Policy, route.Route)
		if err != nil {
			return err
		}
	}
	return supervise(ctx, router, handlers, started)
}

// watchForLosses has every process check the routes' groups for records that Kafka deletes unread.
// The scoring group is always among them, as orders are accepted before any worker has run.
func (r *Router) watchForLosses(ctx context.Context, routes []Route) error {
	topicByGroup := map[string]string{r.Topics.Group: r.Topics.OrdersTopic}
	for _, route := range routes {
		if route.Subscriber == nil {
			topicByGroup[route.group] = route.Topic
		}
	}
	return connect.Await(ctx, r.Log, fault.Kafka, func() error { return r.Losses.Watch(ctx, topicByGroup) })
}

func (r *Router) subscriberOf(route Route) (message.Subscriber, error) {
	if route.Subscriber != nil {
		return route.Subscriber, nil
	}
	subscriber, err := kafka.NewSubscriber(r.Kafka, route.group, r.Log)
	if err != nil {
		return nil, err
	}
	subscriber.MaxBatch = route.maxBatch
	subscriber.From = route.from
	subscriber.BeforeReset = r.beforeReset(route)
	return subscriber, nil
}

// beforeReset returns what a route does before it goes back to a partition's oldest record:
// it notes the lost records before that one, and loads the dead letters after it.
func (r *Router) beforeReset(route Route) func(context.Context, int32) error {
	var oneAtATime sync.Mutex // or a new group's partitions would take every connection
	return func(ctx context.Context, partition int32) error {
		oneAtATime.Lock()
		defer oneAtATime.Unlock()
		err := r.Losses.CheckPartition(ctx, route.group, route.Topic, partition)
		if err != nil || route.loadDeadLetters == nil {
			return err
		}
		return route.loadDeadLetters(ctx)
	}
}
