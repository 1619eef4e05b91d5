package router

import (
	"context"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"sluice/app/internal/config"
	"sluice/app/internal/connect"
	"sluice/app/internal/registry"
	"sluice/middleware"
	"sluice/middleware/consumer"
	"sluice/middleware/fault"
)

// Route is one subscription of a handler. Unless it has a Subscriber, it reads a Kafka topic in a consumer group.
type Route struct {
	middleware.Route
	group    string
	maxBatch int
	from     time.Time
	addTo    func(*message.Router, middleware.Policy, middleware.Route) (*message.Handler, error)
	// loadDeadLetters, if set, tells the route which of the records ahead are dead letters already, so that it skips them.
	loadDeadLetters func(context.Context) error
}

// DeadLetterRoute returns the route that stores the dead letters of all handlers.
func (r *Router) DeadLetterRoute() Route {
	return Route{
		Route: middleware.Route{Name: string(config.RoleDeadLetters), Topic: r.Topics.DeadLettersTopic},
		group: r.Topics.GroupOf(config.RoleDeadLetters),
		addTo: func(router *message.Router, p middleware.Policy, route middleware.Route) (*message.Handler, error) {
			return middleware.AddDeadLetterHandler(router, p, route, r.Letters.Handle), nil
		},
	}
}

// routesOf returns a handler's two routes, its own and that of its replays, or none while it is dormant.
func (r *Router) routesOf(ctx context.Context, h registry.Handler) ([]Route, error) {
	var from time.Time
	if h.From != nil {
		err := connect.Await(ctx, r.Log, "handler "+h.Name, func() (err error) {
			from, err = h.From(ctx)
			return err
		})
		if err != nil || from.IsZero() {
			return nil, err
		}
	}
	if h.Queue != nil {
		return []Route{queueRoute(h), r.replayRoute(h)}, nil
	}
	own := r.topicRoute(h, from)
	if err := connect.Await(ctx, r.Log, fault.Kafka, func() error { return own.loadDeadLetters(ctx) }); err != nil {
		return nil, err
	}
	return []Route{own, r.replayRoute(h)}, nil
}

func (r *Router) topicRoute(h registry.Handler, from time.Time) Route {
	skip := &middleware.SkipDeadLetters{}
	return Route{
		Route: middleware.Route{Name: h.Name, Topic: h.Topic, Filters: []message.HandlerMiddleware{skip.Middleware}},
		group: h.Group, maxBatch: h.MaxBatch, from: from, addTo: h.AddTo,
		loadDeadLetters: func(ctx context.Context) error {
			origins, err := r.deadLettersAhead(ctx, h.Spec)
			if err == nil {
				skip.Set(origins)
			}
			return err
		},
	}
}

func queueRoute(h registry.Handler) Route {
	return Route{Route: middleware.Route{Name: h.Name, Topic: h.Queue.Name, Subscriber: h.Queue.Subscriber}, addTo: h.AddTo}
}

func (r *Router) replayRoute(h registry.Handler) Route {
	filters := []message.HandlerMiddleware{middleware.ReplaysFor(h.Name), r.Letters.SkipFinishedReplays(h.Name)}
	return Route{
		Route: middleware.Route{Name: h.Name + config.ReplaysSuffix, Topic: r.Topics.ReplaysTopic, Filters: filters},
		group: h.Group + config.ReplaysSuffix, maxBatch: h.MaxBatch, addTo: h.AddTo,
	}
}

// deadLettersAhead returns the handler's dead letters that its group has yet to pass.
// There are some only after a rewind, a crash, or when its offsets have expired.
func (r *Router) deadLettersAhead(ctx context.Context, h registry.Spec) (all []consumer.Origin, err error) {
	partitions, err := r.Admin.Position(ctx, h.Group, h.Topic)
	if err != nil {
		return nil, err
	}
	for _, p := range partitions {
		origins, err := r.Letters.Origins(ctx, h.Name, h.Topic, p.Partition, p.Next)
		if err != nil {
			return nil, err
		}
		all = append(all, origins...)
	}
	return all, nil
}
