package kafka

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

// round is one batch of records on their way. It ends when all are answered, or at its deadline.
type round struct {
	context.Context
	end        context.CancelFunc
	unanswered atomic.Int64
}

// newRound takes only the deadline of ctx, which may be one caller's: a record
// whose context ends fails all others of its partition.
func newRound(ctx context.Context, records int) *round {
	r := &round{}
	deadline, _ := ctx.Deadline()
	r.Context, r.end = context.WithDeadline(context.Background(), deadline)
	r.unanswered.Store(int64(records))
	return r
}

// sending is one record of a round.
type sending struct {
	kgo.Record
	round    *round
	err      error
	answered atomic.Bool
}

func (s *sending) answer(_ *kgo.Record, err error) {
	s.err = err
	s.answered.Store(true)
	if s.round.unanswered.Add(-1) == 0 {
		s.round.end()
	}
}

func (s *sending) await(ctx context.Context) error {
	if !s.answered.Load() {
		select {
		case <-s.round.Done():
		case <-ctx.Done():
		}
	}
	if s.answered.Load() {
		return s.err
	}
	return cmp.Or(ctx.Err(), context.DeadlineExceeded)
}
