// Package chore runs background work in a loop.
package chore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"golang.org/x/time/rate"

	"sluice/middleware/consumer"
	"sluice/middleware/health"
)

// RetryPause is how soon a built-in chore is tried again, so that a brief fault does not make it count as stuck.
const RetryPause = 2 * time.Second

// ErrPanic is wrapped by the error of a chore that panicked.
var ErrPanic = errors.New("panic")

// Repeat does a chore until ctx ends, and reports on it to the health.Monitor of ctx.
func Repeat(ctx context.Context, c consumer.Chore, log *slog.Logger) {
	defaultPatience := min(max(c.Pause, time.Minute), time.Hour)
	task := health.Watch(ctx, c.Name, cmp.Or(c.Patience, defaultPatience))
	defer task.Close()
	ctx = task.Context(ctx)
	throttle := rate.Sometimes{Interval: 30 * time.Second}
	for ctx.Err() == nil {
		task.Begin()
		err := doAndRecover(ctx, c)
		task.End(err)
		pause := c.Pause
		if err != nil && ctx.Err() == nil {
			throttle.Do(func() { log.Warn("cannot "+c.Name, "error", err) })
			pause = cmp.Or(c.Retry, c.Pause)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func doAndRecover(ctx context.Context, c consumer.Chore) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("%w: %v\n%s", ErrPanic, v, debug.Stack())
		}
	}()
	return c.Do(ctx)
}
