package connect

import (
	"context"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/time/rate"

	"sluice/middleware/fault"
	"sluice/middleware/health"
)

// Await retries a step of start-up until its server is up. It gives up only on a permanent error, or when ctx ends.
func Await(ctx context.Context, log *slog.Logger, server string, step func() error) error {
	throttle := rate.Sometimes{Interval: 5 * time.Second}
	policy := &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, Multiplier: 2, MaxInterval: time.Second}
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := step()
		health.Report(ctx, err)
		if err == nil || ctx.Err() != nil {
			return struct{}{}, err
		}
		err = Explain(server, err)
		if fault.IsPermanent(err) {
			return struct{}{}, backoff.Permanent(err)
		}
		throttle.Do(func() { log.Warn("waiting for a server", "server", server, "error", err) })
		return struct{}{}, err
	}, backoff.WithBackOff(policy), backoff.WithMaxElapsedTime(0))
	return err
}
