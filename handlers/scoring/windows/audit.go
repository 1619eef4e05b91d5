package windows

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// Due is an entry that a stored order should have in one log.
type Due struct {
	Log   []byte
	Shape int32
	Entry int64
	At    int64
	Order string
}

// Audit compares the logs with the stored orders, and changes neither. Its
// caller sorts what Each yields by log and gives it to Compare, so that each log
// is read once and only a few are in memory.
type Audit struct {
	Store *Store
	// Uncounted is told of a stored order that a window lacks.
	Uncounted func(orderID, by string)
	// Surplus is told of an entry that counts and is no stored order's, as
	// is that of an order in flight.
	Surplus func(at time.Time, by string)

	newest  time.Time
	key     logKey
	log     log
	matched []bool // by row of log
}

// Each visits what is due from the orders that the newest order's windows can reach.
func (a *Audit) Each(ctx context.Context, visit func(Due) error) error {
	_, newest, found, err := a.Store.history.Span(ctx)
	if err != nil || !found {
		return err
	}
	a.newest = newest
	shapes, keep := a.Store.layout.shapes, a.Store.layout.Reach()
	return a.Store.history.Each(ctx, Query{From: newest.Add(-keep), To: newest}, func(subject Subject) error {
		for i, s := range shapes {
			if key, ok := s.key(subject.Facts); ok && a.reaches(s, subject.time()) {
				if err := visit(Due{key[:], int32(i), int64(subject.id()), subject.time(), subject.ID}); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (a *Audit) reaches(s *shape, at int64) bool { return at > a.newest.Add(-s.keep()).UnixMicro() }

// Compare takes the next entries in order of their logs. It returns ErrStale if
// the windows have been lost or replaced meanwhile.
func (a *Audit) Compare(ctx context.Context, dues []Due) error {
	keyspace, args, last := a.Store.keyspace, []any{"mget"}, a.key
	for _, due := range dues {
		if key := logKey(due.Log); key != last {
			args = append(args, keyspace.log(key))
			last = key
		}
	}
	pipe, logs := keyspace.Redis.Pipeline(), redis.NewStringSliceCmd(ctx, args...)
	if len(args) > 1 {
		_ = pipe.Process(ctx, logs) // only queues
	}
	state, check := pipe.HGetAll(ctx, keyspace.state()), keyspace.queueCheck(ctx, pipe)
	if err := run(ctx, pipe); err != nil {
		return err
	}
	if err := check.complete(a.Store.layoutID); err != nil {
		return err
	}
	shapes := a.Store.layout.shapes
	allGaps := make([]gaps, len(shapes))
	for i, s := range shapes {
		allGaps[i] = s.gapsOf(state.Val(), a.Store.now())
	}
	unread := logs.Val()
	for _, due := range dues {
		if key := logKey(due.Log); key != a.key {
			a.Finish()
			a.log.reset(shapes[due.Shape])
			extend(&a.log, unread[0])
			a.key = key
			a.matched = make([]bool, len(a.log.rows))
			unread = unread[1:]
		}
		// What Redis is known to lack is read from PostgreSQL when an order needs it.
		if row := a.log.find(uint64(due.Entry)); row != noRow {
			a.matched[row] = true
		} else if allGaps[due.Shape].missing(span{due.At - 1, due.At}, a.log.floor()).empty() {
			a.Uncounted(due.Order, fieldNames(a.log.shape.by))
		}
	}
	return nil
}

// Finish reports the surplus of the log that was compared last.
func (a *Audit) Finish() {
	for i, row := range a.log.rows {
		if !a.matched[i] && row.revision != gone && a.reaches(a.log.shape, row.time) {
			a.Surplus(time.UnixMicro(row.time), fieldNames(a.log.shape.by))
		}
	}
	a.log.rows = a.log.rows[:0]
}
