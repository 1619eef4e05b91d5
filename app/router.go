package app

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"golang.org/x/sync/errgroup"

	"sluice/app/kafka"
	"sluice/middleware"
)

// replaysSuffix names the group in which a handler reads its replays.
const replaysSuffix = ".replays"

// route is one subscription of the router.
type route struct {
	name, topic, group string
	handle             message.HandlerFunc
}

// routes gives each handler its topic and the replays that are meant for it.
func (a *App) routes(ctx context.Context) ([]route, error) {
	stack := middleware.Stack{
		Log:     a.log,
		Metrics: middleware.NewMetrics(a.metrics),
		Marks:   &middleware.Marks{Redis: a.redis, Prefix: a.redisPrefix},
		Poison:  middleware.Poison{Publisher: a.large, Topic: a.cfg.DeadLettersTopic, Scrub: a.cardKey().Scrub, Oversize: a.letters.Save},
		Healthy: a.healthy,
	}
	var routes []route
	for _, h := range a.handlers {
		handle, err := h.wrap(stack)
		if err != nil {
			return nil, err
		}
		var dead []middleware.Origin
		if err := a.await(ctx, middleware.Kafka, func() (err error) { dead, err = a.deadAhead(ctx, h); return err }); err != nil {
			return nil, err
		}
		routes = append(routes,
			route{h.name, h.topic, h.group, middleware.Skip(dead)(handle)},
			route{h.name + replaysSuffix, a.cfg.ReplaysTopic, h.group + replaysSuffix, middleware.Replays(h.name)(handle)})
	}
	if name := string(RoleDeadLetters); a.cfg.has(RoleDeadLetters) {
		routes = append(routes, route{name, a.cfg.DeadLettersTopic, a.cfg.lettersGroup(), middleware.WrapLastResort(stack, name, a.letters.Handle)})
	}
	return routes, nil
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

// work runs the router and the chores until life ends. ctx bounds only the start.
func (a *App) work(ctx, life context.Context, started func()) error {
	routes, err := a.routes(ctx)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	router, err := message.NewRouter(message.RouterConfig{CloseTimeout: 20 * time.Second}, kafka.WatermillLogger(a.log))
	if err != nil {
		return err
	}
	handlers := make([]*message.Handler, len(routes))
	for i, r := range routes {
		subscriber, err := kafka.NewSubscriber(a.kafka, r.group, a.log)
		if err != nil {
			return err
		}
		handlers[i] = router.AddConsumerHandler(r.name, r.topic, subscriber, subscriber.Deliver(r.handle))
	}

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
	for i, handler := range handlers {
		// The router would carry on without a handler that has stopped.
		group.Go(func() error {
			<-handler.Stopped()
			return unlessStopped(life, fmt.Errorf("handler %s stopped", routes[i].name))
		})
	}
	for _, c := range a.chores() {
		group.Go(func() error { c.repeat(life, a.log); return nil })
	}
	started()
	return group.Wait()
}
