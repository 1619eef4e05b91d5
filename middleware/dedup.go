package middleware

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/redis/go-redis/v9"

	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/middleware/groupcommit"
)

// markPeriod is the least time that a mark is kept. It need only outlast a
// crash or a rebalance: PostgreSQL's keys are the authority on what was done.
const markPeriod = time.Minute

// Marks remembers in Redis which values were handled a moment ago. They go in
// one set per period, so a batch of any size costs a few commands.
type Marks struct {
	Redis  *redis.Client
	Prefix string
}

// errCopy holds back a record whose value is also earlier in its batch.
var errCopy = errors.New("the record is a copy of one that failed")

// deduplicate looks before, and marks only after success. Watermill's own
// Deduplicator marks first, and so takes the retry of a failure for a duplicate.
func (p Policy) deduplicate(handler string, keyOf func(*consumer.Delivery) consumer.Key) message.HandlerMiddleware {
	marks := newHandlerMarks(p.Marks, handler)
	duplicates := p.Metrics.duplicates.WithLabelValues(handler)

	return func(next message.HandlerFunc) message.HandlerFunc {
		return func(msg *message.Message) ([]*message.Message, error) {
			pending := consumer.Pending(msg)
			keys := make([]consumer.Key, len(pending))
			for i, d := range pending {
				keys[i] = keyOf(d)
			}
			marked, err := marks.lookUp(msg.Context(), keys)
			if err != nil {
				return nil, err
			}
			firsts := make(map[consumer.Key]*consumer.Delivery, len(pending))
			for i, d := range pending {
				switch {
				case marked[i]:
					d.Done = true
					duplicates.Inc()
				case firsts[keys[i]] != nil:
					d.Err = errCopy
				default:
					firsts[keys[i]] = d
				}
			}

			if _, err := nextIfPending(next, msg); err != nil {
				return nil, err
			}

			handled := make([]consumer.Key, 0, len(firsts))
			for i, d := range pending {
				switch {
				case d.Done && !marked[i]:
					handled = append(handled, keys[i])
				case errors.Is(d.Err, errCopy) && firsts[keys[i]].Done:
					d.Done, d.Err = true, nil
					duplicates.Inc()
				}
			}
			marks.add(handled)
			return nil, nil
		}
	}
}

// handlerMarks is one handler's use of the marks. Concurrent messages share their round trips.
type handlerMarks struct {
	*Marks
	handler string
	calls   *groupcommit.Batcher[markCall, []bool]
}

type markCall struct{ add, lookUp []consumer.Key }

func newHandlerMarks(marks *Marks, handler string) *handlerMarks {
	m := &handlerMarks{Marks: marks, handler: handler}
	m.calls = groupcommit.New(groupcommit.Options{Max: 2048, Timeout: 10 * time.Second}, m.flush)
	return m
}

func (m *handlerMarks) lookUp(ctx context.Context, keys []consumer.Key) ([]bool, error) {
	marked, err := m.calls.Do(ctx, markCall{lookUp: keys})
	return marked, fault.Outage(fault.Redis, err)
}

// add does not wait for Redis: a lost mark only repeats harmless work.
func (m *handlerMarks) add(keys []consumer.Key) {
	if len(keys) > 0 {
		m.calls.Start(markCall{add: keys})
	}
}

func (m *handlerMarks) set(at time.Time) string {
	return m.Prefix + "done:" + m.handler + ":" + strconv.FormatInt(at.Truncate(markPeriod).Unix(), 10)
}

// flush adds before it looks up, so a copy that follows at once is recognised.
func (m *handlerMarks) flush(ctx context.Context, calls []groupcommit.Call[markCall, []bool]) error {
	var added, asked []any
	for _, call := range calls {
		added, asked = appendMembers(added, call.In.add), appendMembers(asked, call.In.lookUp)
	}
	now, pipe := time.Now(), m.Redis.TxPipeline()
	current := m.set(now)
	if len(added) > 0 {
		pipe.SAdd(ctx, current, added...)
		pipe.Expire(ctx, current, markPeriod+time.Second)
	}
	if len(asked) == 0 {
		_, err := pipe.Exec(ctx)
		return err
	}
	recent := pipe.SMIsMember(ctx, current, asked...)
	older := pipe.SMIsMember(ctx, m.set(now.Add(-markPeriod)), asked...)
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	marked := recent.Val()
	for i, isOlder := range older.Val() {
		marked[i] = marked[i] || isOlder
	}
	for i := range calls {
		n := len(calls[i].In.lookUp)
		calls[i].Out, marked = marked[:n], marked[n:]
	}
	return nil
}

// member lets go-redis write a key without a copy.
type member consumer.Key

func (m *member) MarshalBinary() ([]byte, error) { return m[:], nil }

func appendMembers(members []any, keys []consumer.Key) []any {
	members = slices.Grow(members, len(keys))
	for i := range keys {
		members = append(members, (*member)(&keys[i]))
	}
	return members
}
