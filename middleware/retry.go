package middleware

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	watermill "github.com/ThreeDotsLabs/watermill/message/router/middleware"
	"github.com/cenkalti/backoff/v5"
	"github.com/redis/go-redis/v9"
	"golang.org/x/time/rate"

	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/middleware/health"
	"sluice/middleware/postgres"
)

// MaxFaults is how often a record may fail, while all servers are healthy,
// before it becomes a dead letter.
const MaxFaults = 5

// retryBackoff has no limit of its own: an outage is waited out, however long.
var retryBackoff = watermill.Retry{
	MaxRetries:          math.MaxInt32 - 1,
	InitialInterval:     20 * time.Millisecond,
	MaxInterval:         2 * time.Second,
	Multiplier:          2,
	RandomizationFactor: 0.2,
	ResetContextOnRetry: true,
}

// retry is Watermill's Retry, stopped through backoff.Permanent. Its ShouldRetry
// hook would do the same, but also skips a step of the backoff on each call.
func (p Policy) retry(handler string) message.HandlerMiddleware {
	retries := p.Metrics.retries.WithLabelValues(handler)
	// In an outage every message fails alike, and one line says as much as hundreds.
	logLimit := &rate.Sometimes{Interval: 5 * time.Second}

	return func(next message.HandlerFunc) message.HandlerFunc {
		return func(msg *message.Message) ([]*message.Message, error) {
			ctx := msg.Context()
			var failing *health.Task
			_, err := retryBackoff.Middleware(func(msg *message.Message) ([]*message.Message, error) {
				err := attempt(next, msg)
				if err == nil || ctx.Err() != nil {
					return nil, err
				}
				batch := consumer.Deliveries(msg)
				err = p.classify(ctx, batch, err)
				if fault.IsFinal(err) || errors.Is(err, consumer.ErrSplit) {
					return nil, backoff.Permanent(err)
				}
				if failing == nil {
					failing = health.Watch(p.Health.Context(ctx), handler, 0)
				}
				failing.End(err)
				retries.Add(float64(len(batch)))
				logLimit.Do(func() {
					p.Log.Warn("waiting to try again", "handler", handler, "attempts", batch[0].Attempts, "error", err)
				})
				return nil, err
			})(msg)
			if failing != nil {
				failing.Close()
			}
			if err != nil && ctx.Err() != nil {
				return nil, ctx.Err() // the work was stopped, which is no record's fault
			}
			return nil, err
		}
	}
}

// attempt tries the unfinished records once, and returns nil only if all are then done.
func attempt(next message.HandlerFunc, msg *message.Message) error {
	batch := consumer.Deliveries(msg)
	for _, d := range batch {
		if !d.Done {
			d.Err = nil
			d.Attempts++
		}
	}
	if _, err := next(msg); err != nil {
		return err
	}
	if len(batch) == 1 {
		return batch[0].Err
	}
	if slices.ContainsFunc(batch, func(d *consumer.Delivery) bool { return !d.Done }) {
		return consumer.ErrSplit
	}
	return nil
}

// classify returns err as what it calls for: an outage is waited out, a batch is
// split, and a single record is given up on once it has used up its MaxFaults.
func (p Policy) classify(ctx context.Context, batch []*consumer.Delivery, err error) error {
	err = markServerFault(err)
	switch {
	case fault.IsOutage(err):
		return err
	case len(batch) > 1:
		for _, d := range batch {
			d.Attempts = 0 // a record is blamed only for what fails alone
		}
		return consumer.ErrSplit
	case fault.IsPermanent(err), p.Healthy(ctx) != nil:
		return err
	}
	batch[0].Faults++
	if batch[0].Faults >= MaxFaults {
		return fault.Permanent(err)
	}
	return err
}

var redisFaults = []string{"OOM", "READONLY", "MISCONF", "LOADING", "MASTERDOWN", "NOREPLICAS", "BUSY "}

// markServerFault marks as an outage what a handler has passed on unmarked, or taken for the record's fault.
func markServerFault(err error) error {
	switch {
	case postgres.IsServerFault(err):
		return fault.Outage(fault.Postgres, err)
	case slices.ContainsFunc(redisFaults, func(prefix string) bool { return redis.HasErrorPrefix(err, prefix) }):
		return fault.Outage(fault.Redis, err)
	}
	return err
}
