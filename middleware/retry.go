package middleware

import (
	"math"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	watermill "github.com/ThreeDotsLabs/watermill/message/router/middleware"
	"github.com/cenkalti/backoff/v5"
	"golang.org/x/time/rate"

	"sluice/middleware/health"
)

// MaxFaults is how often a message may fail, while all servers are healthy,
// before it becomes a dead letter.
const MaxFaults = 5

const never = math.MaxInt

// retryPolicy has no limit of its own: an outage is waited out, however long.
var retryPolicy = watermill.Retry{
	MaxRetries:          math.MaxInt32 - 1,
	InitialInterval:     20 * time.Millisecond,
	MaxInterval:         2 * time.Second,
	Multiplier:          2,
	RandomizationFactor: 0.2,
	ResetContextOnRetry: true,
}

// retry stops Watermill's Retry through backoff.Permanent. Its ShouldRetry
// hook would do the same, but also skips a step of the backoff on each call.
func (s Stack) retry(handler string, maxFaults int) message.HandlerMiddleware {
	retries := s.Metrics.retries.WithLabelValues(handler)
	// In an outage every lane fails alike, and one line says as much as hundreds.
	seldom := &rate.Sometimes{Interval: 5 * time.Second}

	return func(next message.HandlerFunc) message.HandlerFunc {
		again := retryPolicy.Middleware(func(msg *message.Message) (_ []*message.Message, err error) {
			ctx, d := msg.Context(), deliveryOf(msg)
			if err, d.failure = d.failure, nil; err == nil {
				d.attempts++
				_, err = next(msg)
			}
			if err == nil || d.Err() != nil {
				return nil, err
			}
			err = markServerFault(err)
			if !IsOutage(err) && !IsPermanent(err) && s.Healthy(d) == nil {
				if d.faults++; d.faults >= maxFaults {
					err = Permanent(err)
				}
			}
			if givenUp(err) {
				return nil, backoff.Permanent(err)
			}
			retries.Inc()
			health.Report(ctx, err)
			seldom.Do(func() {
				s.Log.Warn("waiting to try again", "handler", handler, "attempts", d.attempts, "error", err)
			})
			return nil, err
		})
		// Retry sets up its backoff before the first attempt, which nearly always is the last.
		return func(msg *message.Message) ([]*message.Message, error) {
			ctx, d := msg.Context(), deliveryOf(msg)
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			d.attempts++
			if _, d.failure = next(msg); d.failure == nil {
				return nil, nil
			}
			task := health.Watch(s.Health.Context(ctx), handler, 0)
			defer task.Close()
			msg.SetContext(task.Context(ctx))
			return again(msg)
		}
	}
}

func givenUp(err error) bool { return IsPermanent(err) && !IsOutage(err) }
