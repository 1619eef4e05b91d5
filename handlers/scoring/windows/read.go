package windows

import (
	"context"

	"github.com/redis/go-redis/v9"
)

// logRead is how a batch reads one log: whole, or only what the worker has not cached.
type logRead struct {
	cached     *cachedLog
	cachedHead string // its first entry, which a trim changes
	cachedLen  int    // in bytes, when the read was queued
	head, tail *redis.StringCmd

	// A log that is not cached is one of an MGET's values.
	mget  *redis.StringSliceCmd
	place int
}

func (r *logRead) whole() string { return r.mget.Val()[r.place] }

// first returns the log's first entry, or less if it is empty.
func (op *logOp) first() string {
	if op.cached != nil {
		return op.cachedHead
	}
	return op.whole()[:min(len(op.whole()), op.shape.entryBytes())]
}

// logsPerMGET is few enough logs that Redis still has them in the processor's cache from their appends.
const logsPerMGET = 48

// readQueue adds the reads of logs to a pipeline.
type readQueue struct {
	pipe redis.Pipeliner
	ops  []*logOp // that wait for an MGET
}

func (q *readQueue) add(ctx context.Context, op *logOp) {
	if op.cached != nil {
		// The head is read second: if it is unchanged, the tail was of the same log.
		op.tail = q.pipe.GetRange(ctx, string(op.name), int64(op.cachedLen), -1)
		op.head = q.pipe.GetRange(ctx, string(op.name), 0, int64(len(op.cachedHead)-1))
		return
	}
	q.ops = append(q.ops, op)
	if len(q.ops) == logsPerMGET {
		q.flush(ctx)
	}
}

func (q *readQueue) flush(ctx context.Context) {
	if len(q.ops) == 0 {
		return
	}
	args := append(make([]any, 0, 1+len(q.ops)), "mget")
	for _, op := range q.ops {
		args = append(args, &op.name)
	}
	mget := redis.NewStringSliceCmd(ctx, args...)
	_ = q.pipe.Process(ctx, mget) // only queues
	for place, op := range q.ops {
		op.mget, op.place = mget, place
	}
	q.ops = q.ops[:0]
}

// readWhole reads the logs again, bypassing the cache.
func (s *Store) readWhole(ctx context.Context, ops []*logOp) error {
	if len(ops) == 0 {
		return nil
	}
	reads := readQueue{pipe: s.keyspace.Redis.Pipeline()}
	for _, op := range ops {
		op.logRead = logRead{}
		reads.add(ctx, op)
	}
	reads.flush(ctx)
	return s.runChecked(ctx, reads.pipe)
}

// rereadTrimmed reads the cached logs that have been trimmed since.
func (s *Store) rereadTrimmed(ctx context.Context, ops []logOp) error {
	var trimmed []*logOp
	for i := range ops {
		if op := &ops[i]; op.cached != nil && op.head.Val() != op.cachedHead {
			trimmed = append(trimmed, op)
			s.mu.Lock()
			s.cache.logs.Remove(op.key)
			s.mu.Unlock()
		}
	}
	return s.readWhole(ctx, trimmed)
}
