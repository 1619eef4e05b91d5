package middleware

import (
	"context"
	"strconv"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/redis/go-redis/v9"
	"github.com/zeebo/xxh3"

	"sluice/middleware/batch"
)

// Key identifies a value for deduplication.
type Key [16]byte

// KeyOf hashes the bytes that identify a value.
func KeyOf(identity []byte) Key { return xxh3.Hash128(identity).Bytes() }

// markPeriod is the least time that a mark is kept. It need only outlast a
// crash or a rebalance: PostgreSQL's keys are the authority on what was done.
const markPeriod = time.Minute

// Marks remembers in Redis which values were handled a moment ago. They go in
// one hash per period, so a batch of any size costs a few commands.
type Marks struct {
	Redis  *redis.Client
	Prefix string
}

type markCalls = []batch.Call[Key, bool]

// deduplicate looks before, and marks only after success. Watermill's own
// Deduplicator marks first, and so takes the retry of a failure for a duplicate.
func (s Stack) deduplicate(handler string, key func(*delivery) Key) message.HandlerMiddleware {
	opts := batch.Options{Max: 2048, Timeout: 10 * time.Second}
	look := batch.New(opts, func(ctx context.Context, calls markCalls) error { return s.Marks.look(ctx, handler, calls) })
	mark := batch.New(opts, func(ctx context.Context, calls markCalls) error { return s.Marks.mark(ctx, handler, calls) })
	duplicates := s.Metrics.duplicates.WithLabelValues(handler)

	return func(next message.HandlerFunc) message.HandlerFunc {
		return func(msg *message.Message) ([]*message.Message, error) {
			k := key(deliveryOf(msg))
			done, err := look.Do(msg.Context(), k)
			if err != nil {
				return nil, Outage(Redis, err)
			}
			if done {
				duplicates.Inc()
				return nil, nil
			}
			if _, err := next(msg); err != nil {
				return nil, err
			}
			mark.Start(k) // not awaited: a lost mark only repeats harmless work
			return nil, nil
		}
	}
}

func (m *Marks) hash(handler string, at time.Time) string {
	return m.Prefix + "done:" + handler + ":" + strconv.FormatInt(at.Truncate(markPeriod).Unix(), 10)
}

func (m *Marks) look(ctx context.Context, handler string, calls markCalls) error {
	fields := make([]string, len(calls))
	for i := range calls {
		fields[i] = string(calls[i].In[:])
	}
	now, pipe := time.Now(), m.Redis.Pipeline()
	current := pipe.HMGet(ctx, m.hash(handler, now), fields...)
	previous := pipe.HMGet(ctx, m.hash(handler, now.Add(-markPeriod)), fields...)
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	for i := range calls {
		calls[i].Out = current.Val()[i] != nil || previous.Val()[i] != nil
	}
	return nil
}

func (m *Marks) mark(ctx context.Context, handler string, calls markCalls) error {
	pairs := make([]any, 0, 2*len(calls))
	for i := range calls {
		pairs = append(pairs, calls[i].In[:], "")
	}
	hash, pipe := m.hash(handler, time.Now()), m.Redis.TxPipeline()
	pipe.HSet(ctx, hash, pairs...)
	pipe.Expire(ctx, hash, markPeriod+time.Second)
	_, err := pipe.Exec(ctx)
	return err
}
