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

// MarshalBinary lets go-redis write the key without a copy.
func (k *Key) MarshalBinary() ([]byte, error) { return k[:], nil }

// markPeriod is the least time that a mark is kept. It need only outlast a
// crash or a rebalance: PostgreSQL's keys are the authority on what was done.
const markPeriod = time.Minute

// Marks remembers in Redis which values were handled a moment ago. They go in
// one set per period, so a batch of any size costs a few commands.
type Marks struct {
	Redis  *redis.Client
	Prefix string
}

// marking asks whether a key is done, or says that it is.
type marking struct {
	key  Key
	done bool
}

// deduplicate looks before, and marks only after success. Watermill's own
// Deduplicator marks first, and so takes the retry of a failure for a duplicate.
func (s Stack) deduplicate(handler string, key func(*delivery) Key) message.HandlerMiddleware {
	marks := batch.New(batch.Options{Max: 4096, Timeout: 10 * time.Second}, func(ctx context.Context, calls []batch.Call[marking, bool]) error {
		return s.Marks.exchange(ctx, handler, calls)
	})
	duplicates := s.Metrics.duplicates.WithLabelValues(handler)

	return func(next message.HandlerFunc) message.HandlerFunc {
		return func(msg *message.Message) ([]*message.Message, error) {
			k := key(deliveryOf(msg))
			done, err := marks.Do(msg.Context(), marking{key: k})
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
			marks.Start(marking{k, true}) // not awaited: a lost mark only repeats harmless work
			return nil, nil
		}
	}
}

func (m *Marks) set(handler string, at time.Time) string {
	return m.Prefix + "done:" + handler + ":" + strconv.FormatInt(at.Truncate(markPeriod).Unix(), 10)
}

// exchange marks before it looks, so a copy that follows at once is recognised.
func (m *Marks) exchange(ctx context.Context, handler string, calls []batch.Call[marking, bool]) error {
	done, asked := make([]any, 0, len(calls)), make([]any, 0, len(calls))
	for i := range calls {
		if in := &calls[i].In; in.done {
			done = append(done, &in.key)
		} else {
			asked = append(asked, &in.key)
		}
	}
	now, pipe := time.Now(), m.Redis.TxPipeline()
	current := m.set(handler, now)
	if len(done) > 0 {
		pipe.SAdd(ctx, current, done...)
		pipe.Expire(ctx, current, markPeriod+time.Second)
	}
	var recent, older *redis.BoolSliceCmd
	if len(asked) > 0 {
		recent, older = pipe.SMIsMember(ctx, current, asked...), pipe.SMIsMember(ctx, m.set(handler, now.Add(-markPeriod)), asked...)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	for i, n := 0, 0; i < len(calls); i++ {
		if !calls[i].In.done {
			calls[i].Out = recent.Val()[n] || older.Val()[n]
			n++
		}
	}
	return nil
}
