package middleware

import (
	"context"
	"strconv"
	"sync"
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

// marker is one handler's use of the marks.
type marker struct {
	*Marks
	handler string
	looks   *batch.Batcher[*Key, bool]

	mu    sync.Mutex
	done  []any       // keys that Redis has yet to hear of
	timer *time.Timer // looks for nobody, to take them along
}

// markDelay is the longest that a mark waits for a look to share a round trip with.
const markDelay = 20 * time.Millisecond

// deduplicate looks before, and marks only after success. Watermill's own
// Deduplicator marks first, and so takes the retry of a failure for a duplicate.
func (s Stack) deduplicate(handler string, key func(*delivery) Key) message.HandlerMiddleware {
	marks := &marker{Marks: s.Marks, handler: handler}
	marks.looks = batch.New(batch.Options{Max: 2048, Timeout: 10 * time.Second, Patient: true}, marks.exchange)
	duplicates := s.Metrics.duplicates.WithLabelValues(handler)

	return func(next message.HandlerFunc) message.HandlerFunc {
		return func(msg *message.Message) ([]*message.Message, error) {
			k := key(deliveryOf(msg))
			done, err := marks.looks.Do(msg.Context(), &k)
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
			marks.mark(&k)
			return nil, nil
		}
	}
}

// mark does not wait for Redis: a lost mark only repeats harmless work.
func (m *marker) mark(k *Key) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.done = append(m.done, k); m.timer == nil {
		m.timer = time.AfterFunc(markDelay, func() { m.looks.Start(k) })
	} else if len(m.done) == 1 {
		m.timer.Reset(markDelay)
	}
}

func (m *marker) takeDone() (done []any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if done, m.done = m.done, nil; done != nil {
		m.timer.Stop()
	}
	return done
}

func (m *marker) set(at time.Time) string {
	return m.Prefix + "done:" + m.handler + ":" + strconv.FormatInt(at.Truncate(markPeriod).Unix(), 10)
}

// exchange marks before it looks, so a copy that follows at once is recognised.
func (m *marker) exchange(ctx context.Context, calls []batch.Call[*Key, bool]) error {
	now, pipe := time.Now(), m.Redis.TxPipeline()
	current := m.set(now)
	if done := m.takeDone(); done != nil {
		pipe.SAdd(ctx, current, done...)
		pipe.Expire(ctx, current, markPeriod+time.Second)
	}
	asked := make([]any, len(calls))
	for i := range calls {
		asked[i] = calls[i].In
	}
	recent, older := pipe.SMIsMember(ctx, current, asked...), pipe.SMIsMember(ctx, m.set(now.Add(-markPeriod)), asked...)
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	for i := range calls {
		calls[i].Out = recent.Val()[i] || older.Val()[i]
	}
	return nil
}
