package router

import (
	"context"
	"errors"
	"fmt"

	"github.com/ThreeDotsLabs/watermill/message"
	"golang.org/x/sync/errgroup"
)

// supervise runs the router until ctx ends, or fails as soon as one handler stops.
func supervise(ctx context.Context, router *message.Router, handlers map[string]*message.Handler, started func()) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return router.Run(context.WithoutCancel(ctx)) })
	select {
	case <-router.Running():
	case <-ctx.Done():
		return errors.Join(router.Close(), group.Wait())
	}
	group.Go(func() error {
		<-ctx.Done()
		return router.Close()
	})
	for name, handler := range handlers {
		// The router would carry on without a handler that has stopped.
		group.Go(func() error {
			<-handler.Stopped()
			return IgnoreIfStopped(ctx, fmt.Errorf("handler %s stopped", name))
		})
	}
	started()
	return group.Wait()
}

// IgnoreIfStopped returns err, or nil if ctx has ended: a process that is told to stop has not failed.
func IgnoreIfStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the error is the stop itself
	}
	return err
}
