package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"sluice/app/internal/kafka"
	"sluice/middleware"
	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/middleware/health"
	"sluice/middleware/outbox"
)

// replaysSuffix names the group in which a handler reads its replays.
const replaysSuffix = ".replays"

// route is one subscription of a router. Unless it has a Subscriber, it reads a Kafka topic in a group.
type route struct {
	middleware.Route
	group    string
	maxBatch int
	from     time.Time
	// add puts the handler and its middleware on the router.
	add func(*message.Router, middleware.Route) (*message.Handler, error)
	// reload, if set, is called before the group goes back to a partition's oldest record.
	reload func(context.Context) error
}

func (a *App) policy() middleware.Policy {
	return middleware.Policy{
		Log:          a.log,
		Metrics:      middleware.NewMetrics(a.metrics),
		Marks:        &middleware.Marks{Redis: a.redis, Prefix: a.redisPrefix},
		Poison:       middleware.Poison{Publisher: a.poison, Topic: a.cfg.DeadLettersTopic, Scrub: a.cardKey().Scrub, Oversize: a.letters.Save},
		Publisher:    a.publisher,
		Transactions: middleware.Transactions{DB: a.db, Outbox: outbox.Add, Slots: semaphore.NewWeighted(maxConnections / 4)},
		Healthy:      a.healthy,
		Health:       a.health,
	}
}

// work runs the handlers and the chores until life ends. ctx bounds only the start.
func (a *App) work(ctx, life context.Context, started func()) error {
	policy := a.policy()
	var routes []route
	var dormant []registration
	for _, h := range a.handlers() {
		if err := a.startHandler(ctx, h); err != nil {
			return unlessStopped(ctx, err)
		}
		own, err := a.routesOf(ctx, policy, h)
		if err != nil {
			return unlessStopped(ctx, err)
		}
		routes = append(routes, own...)
		if own == nil {
			dormant = append(dormant, h)
			if err := a.pauseLosses(ctx, h); err != nil {
				return unlessStopped(ctx, err)
			}
		}
	}
	if a.cfg.has(RoleDeadLetters) {
		routes = append(routes, route{
			Route: middleware.Route{Name: string(RoleDeadLetters), Topic: a.cfg.DeadLettersTopic},
			group: a.cfg.lettersGroup(),
			add: func(router *message.Router, r middleware.Route) (*message.Handler, error) {
				return middleware.AddDeadLetterHandler(router, policy, r, a.letters.Handle), nil
			},
		})
	}
	defer a.saveOffsets()
	group, life := errgroup.WithContext(life)
	group.Go(func() error {
		return a.runRouter(life, routes, func() {
			topics := Chore{Name: "keep the topics safe", Pause: topicsPause, Do: a.checkTopics}
			for _, c := range slices.Concat(a.chores(), a.lossChores(), []Chore{topics}, a.wakers(policy, dormant)) {
				group.Go(func() error { repeat(life, c, a.log); return nil })
			}
			started()
		})
	})
	return group.Wait()
}

func (a *App) startHandler(ctx context.Context, h registration) error {
	if h.start == nil {
		return nil
	}
	return a.await(ctx, "handler "+h.name, func() error {
		err := h.start(ctx)
		if err != nil && !fault.IsOutage(err) {
			return Permanent(fmt.Errorf("handler %q cannot start: %w", h.name, err))
		}
		return err
	})
}

// routesOf gives a handler its topic and the replays that are meant for it, or
// nothing while its From holds it back.
func (a *App) routesOf(ctx context.Context, policy middleware.Policy, h registration) ([]route, error) {
	var from time.Time
	if h.from != nil {
		err := a.await(ctx, "handler "+h.name, func() (err error) { from, err = h.from(ctx); return err })
		if err != nil || from.IsZero() {
			return nil, err
		}
	}
	add := func(router *message.Router, r middleware.Route) (*message.Handler, error) {
		return h.add(router, policy, r)
	}
	replays := route{group: h.group + replaysSuffix, maxBatch: h.maxBatch, add: add, Route: middleware.Route{
		Name: h.name + replaysSuffix, Topic: a.cfg.ReplaysTopic,
		Filters: []message.HandlerMiddleware{middleware.ReplaysFor(h.name), a.letters.SkipFinishedReplays(h.name)},
	}}
	if h.subscriber != nil {
		own := route{add: add, Route: middleware.Route{Name: h.name, Topic: h.queue, Subscriber: h.subscriber}}
		return []route{own, replays}, nil
	}
	skip := &middleware.SkipDeadLetters{}
	own := route{group: h.group, maxBatch: h.maxBatch, from: from, add: add, Route: middleware.Route{
		Name: h.name, Topic: h.topic, Filters: []message.HandlerMiddleware{skip.Middleware},
	}}
	own.reload = func(ctx context.Context) error {
		dead, err := a.deadAhead(ctx, h)
		if err == nil {
			skip.Set(dead)
		}
		return err
	}
	if err := a.await(ctx, fault.Kafka, func() error { return own.reload(ctx) }); err != nil {
		return nil, err
	}
	return []route{own, replays}, nil
}

// wakers returns chores that each run a dormant handler, once its From allows.
func (a *App) wakers(policy middleware.Policy, dormant []registration) (chores []Chore) {
	for _, h := range dormant {
		chores = append(chores, Chore{Name: "run handler " + h.name, Pause: time.Second, Do: func(ctx context.Context) error {
			routes, err := a.routesOf(ctx, policy, h)
			if routes == nil {
				return err
			}
			health.Waiting(ctx)
			return a.runRouter(ctx, routes, func() {})
		}})
	}
	return chores
}

// deadAhead returns the handler's dead letters that its group has yet to pass.
// There are some only after a rewind, a crash, or when its offsets have expired.
func (a *App) deadAhead(ctx context.Context, h registration) (all []consumer.Origin, err error) {
	partitions, err := a.admin.Position(ctx, h.group, h.topic)
	if err != nil {
		return nil, err
	}
	for _, p := range partitions {
		origins, err := a.letters.Origins(ctx, h.name, h.topic, p.Partition, p.Next)
		if err != nil {
			return nil, err
		}
		all = append(all, origins...)
	}
	return all, nil
}

// runRouter runs the routes until life ends, and calls started once they are subscribed.
func (a *App) runRouter(life context.Context, routes []route, started func()) error {
	onKafka := slices.DeleteFunc(slices.Clone(routes), func(r route) bool { return r.Subscriber != nil })
	if err := a.watchLosses(life, onKafka); err != nil {
		return unlessStopped(life, err)
	}
	router, err := message.NewRouter(message.RouterConfig{CloseTimeout: 20 * time.Second}, kafka.WatermillLogger(a.log))
	if err != nil {
		return err
	}
	handlers := make(map[string]*message.Handler, len(routes))
	for _, r := range routes {
		r.Subscriber, err = a.subscriberOf(r)
		if err != nil {
			return err
		}
		defer r.Subscriber.Close() // a router that fails to start leaves those before it subscribed
		handlers[r.Name], err = r.add(router, r.Route)
		if err != nil {
			return err
		}
	}
	return supervise(life, router, handlers, started)
}

func (a *App) subscriberOf(r route) (message.Subscriber, error) {
	if r.Subscriber != nil {
		return r.Subscriber, nil
	}
	subscriber, err := kafka.NewSubscriber(a.kafka, r.group, a.log)
	if err != nil {
		return nil, err
	}
	subscriber.MaxBatch, subscriber.From, subscriber.BeforeReset = r.maxBatch, r.from, a.beforeReset(r)
	return subscriber, nil
}

// beforeReset readies a route for a partition's oldest record: some before it may be lost, and some after it dead letters.
func (a *App) beforeReset(r route) func(context.Context, int32) error {
	var oneAtATime sync.Mutex // or a new group's partitions would take every connection
	return func(ctx context.Context, partition int32) error {
		oneAtATime.Lock()
		defer oneAtATime.Unlock()
		err := a.losses.CheckPartition(ctx, r.group, r.Topic, partition)
		if err != nil || r.reload == nil {
			return err
		}
		return r.reload(ctx)
	}
}

// supervise runs the router until life ends, or fails as soon as one handler stops.
func supervise(life context.Context, router *message.Router, handlers map[string]*message.Handler, started func()) error {
	group, life := errgroup.WithContext(life)
	group.Go(func() error { return router.Run(context.WithoutCancel(life)) })
	select {
	case <-router.Running():
	case <-life.Done():
		return errors.Join(router.Close(), group.Wait())
	}
	group.Go(func() error {
		<-life.Done()
		return router.Close()
	})
	for name, handler := range handlers {
		// The router would carry on without a handler that has stopped.
		group.Go(func() error {
			<-handler.Stopped()
			return unlessStopped(life, fmt.Errorf("handler %s stopped", name))
		})
	}
	started()
	return group.Wait()
}
