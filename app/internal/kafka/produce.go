package kafka

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

// produceBatch is the context of the records of one flush. It ends when each has its result, or at its deadline.
type produceBatch struct {
	context.Context
	end     context.CancelFunc
	unacked atomic.Int64
}

// newProduceBatch takes only the deadline of ctx, which may be one caller's: a record
// whose context ends fails all others of its partition.
func newProduceBatch(ctx context.Context, records int) *produceBatch {
	b := &produceBatch{}
	deadline, _ := ctx.Deadline()
	b.Context, b.end = context.WithDeadline(context.Background(), deadline)
	b.unacked.Store(int64(records))
	return b
}

// pendingRecord is one record of a produceBatch.
type pendingRecord struct {
	kgo.Record
	batch *produceBatch
	err   error
	done  atomic.Bool
}

// complete is the callback of Produce.
func (r *pendingRecord) complete(_ *kgo.Record, err error) {
	r.err = err
	r.done.Store(true)
	if r.batch.unacked.Add(-1) == 0 {
		r.batch.end()
	}
}

func (r *pendingRecord) await(ctx context.Context) error {
	if !r.done.Load() {
		select {
		case <-r.batch.Done():
		case <-ctx.Done():
		}
	}
	if r.done.Load() {
		return r.err
	}
	return cmp.Or(ctx.Err(), context.DeadlineExceeded)
}
