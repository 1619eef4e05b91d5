package windows

import (
	"context"

	"github.com/redis/go-redis/v9"

	"sluice/middleware/groupcommit"
)

type calls = []groupcommit.Call[*request, struct{}]

// visit is one batch's business with one log.
type visit struct {
	shape   int
	key     logKey
	entries []byte
	callers []int

	known      *cached
	head, tail *redis.StringCmd // of a known log
	// Any other is read whole, as one of a command's values.
	read  *redis.StringSliceCmd
	place int
}

func (v *visit) whole() string { return v.read.Val()[v.place] }

// planner groups a batch by log, so a busy entity costs one command. It keeps its memory for the next batch.
type planner struct {
	visits  []visit
	callers []int
}

func (p *planner) plan(calls calls, wanted func(*share) bool) []visit {
	index := make(map[logKey]int32, len(calls)*len(calls[0].In.shares))
	clear(p.visits)
	p.visits = p.visits[:0]
	for caller, call := range calls {
		if caller == len(p.callers) {
			p.callers = append(p.callers, caller)
		}
		for shape := range call.In.shares {
			share := &call.In.shares[shape]
			if !wanted(share) {
				continue
			}
			if i, seen := index[share.key]; seen {
				v := &p.visits[i]
				v.entries, v.callers = append(v.entries, share.entries...), append(v.callers, caller)
				continue
			}
			index[share.key] = int32(len(p.visits))
			p.visits = append(p.visits, visit{shape: shape, key: share.key, entries: share.entries, callers: p.callers[caller : caller+1 : caller+1]})
		}
	}
	return p.visits
}

// wholeReads gathers logs to read with one command.
type wholeReads struct {
	visits []*visit
	args   []any
}

// readTogether is few enough logs that Redis still has them in the processor's cache from their appends.
const readTogether = 48

func (r *wholeReads) add(v *visit, name any) {
	if r.args == nil {
		r.args = append(make([]any, 0, 1+readTogether), "mget")
	}
	r.visits, r.args = append(r.visits, v), append(r.args, name)
}

func (r *wholeReads) queue(ctx context.Context, pipe redis.Pipeliner) {
	if len(r.visits) == 0 {
		return
	}
	read := redis.NewStringSliceCmd(ctx, r.args...)
	_ = pipe.Process(ctx, read) // only queues
	for place, v := range r.visits {
		v.read, v.place = read, place
	}
	r.visits, r.args = r.visits[:0], nil
}
