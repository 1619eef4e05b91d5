package server

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/time/rate"

	"sluice/middleware/fault"
	"sluice/middleware/health"
)

// await repeats a step of start-up while its server is late. It gives up only
// on an error that waiting cannot mend.
func (a *App) await(ctx context.Context, server string, step func() error) error {
	seldom := rate.Sometimes{Interval: 5 * time.Second}
	policy := &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, Multiplier: 2, MaxInterval: time.Second}
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := step()
		health.Report(ctx, err)
		if err == nil || ctx.Err() != nil {
			return struct{}{}, err
		}
		err = explain(server, err)
		if fault.IsPermanent(err) {
			return struct{}{}, backoff.Permanent(err)
		}
		seldom.Do(func() { a.log.Warn("waiting for a server", "server", server, "error", err) })
		return struct{}{}, err
	}, backoff.WithBackOff(policy), backoff.WithMaxElapsedTime(0))
	return err
}
