package app

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"sluice/app/kafka"
	"sluice/middleware"
	"sluice/middleware/outbox"
)

// replaysSuffix names the group in which a handler reads its replays.
const replaysSuffix = ".replays"

// route is one subscription of a router.
type route struct {
	name, topic, group string
	handle             message.HandlerFunc
	from               time.Time
}

func (a *App) stack() middleware.Stack {
	return middleware.Stack{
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
	stack := a.stack()
	var routes []route
	var dormant []registration
	for _, h := range a.handlers() {
		if err := a.startHandler(ctx, h); err != nil {
			return unlessStopped(ctx, err)
		}
		own, err := a.routesOf(ctx, stack, h)
		if err != nil {
			return unlessStopped(ctx, err)
		}
		if routes = append(routes, own...); own == nil {
			dormant = append(dormant, h)
		}
	}
	if name := string(RoleDeadLetters); a.cfg.has(RoleDeadLetters) {
		routes = append(routes, route{
			name: name, topic: a.cfg.DeadLettersTopic, group: a.cfg.lettersGroup(), handle: middleware.WrapLastResort(stack, name, a.letters.Handle),
		})
	}
	group, life := errgroup.WithContext(life)
	group.Go(func() error {
		return a.runRouter(life, routes, func() {
			for _, c := range append(a.chores(), a.wakers(stack, dormant)...) {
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
		if err != nil && !middleware.IsOutage(err) {
			return Permanent(fmt.Errorf("handler %q cannot start: %w", h.name, err))
		}
		return err
	})
}

// routesOf gives a handler its topic and the replays that are meant for it, or
// nothing while its From holds it back.
func (a *App) routesOf(ctx context.Context, stack middleware.Stack, h registration) ([]route, error) {
	var from time.Time
	if h.from != nil {
		err := a.await(ctx, "handler "+h.name, func() (err error) { from, err = h.from(ctx); return err })
		if err != nil || from.IsZero() {
			return nil, err
		}
	}
	handle, err := h.wrap(stack)
	if err != nil {
		return nil, err
	}
	replays := route{name: h.name + replaysSuffix, topic: a.cfg.ReplaysTopic, group: h.group + replaysSuffix, handle: middleware.Replays(h.name)(a.letters.SkipErased(h.name)(handle))}
	if h.topic == "" {
		return []route{replays}, nil
	}
	var dead []middleware.Origin
	if err := a.await(ctx, middleware.Kafka, func() (err error) { dead, err = a.deadAhead(ctx, h); return err }); err != nil {
		return nil, err
	}
	return []route{{h.name, h.topic, h.group, middleware.Skip(dead)(handle), from}, replays}, nil
}

// wakers returns chores that each run a dormant handler, once its From allows.
func (a *App) wakers(stack middleware.Stack, dormant []registration) (chores []Chore) {
	for _, h := range dormant {
		chores = append(chores, Chore{Name: "run handler " + h.name, Pause: time.Second, Do: func(ctx context.Context) error {
			routes, err := a.routesOf(ctx, stack, h)
			if routes == nil {
				return err
			}
			return a.runRouter(ctx, routes, func() {})
		}})
	}
	return chores
}

// deadAhead returns the handler's dead letters that its group has yet to pass.
// There are some only after a rewind or a crash.
func (a *App) deadAhead(ctx context.Context, h registration) (all []middleware.Origin, err error) {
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
	router, err := message.NewRouter(message.RouterConfig{CloseTimeout: 20 * time.Second}, kafka.WatermillLogger(a.log))
	if err != nil {
		return err
	}
	handlers := make(map[string]*message.Handler, len(routes))
	for _, r := range routes {
		subscriber, err := kafka.NewSubscriber(a.kafka, r.group, a.log)
		if err != nil {
			return err
		}
		defer subscriber.Close() // a router that fails to start leaves those before it subscribed
		subscriber.From = r.from
		handlers[r.name] = router.AddConsumerHandler(r.name, r.topic, subscriber, kafka.Deliver(r.handle))
	}
	return supervise(life, router, handlers, started)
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
