package windows

import (
	"context"
	"math"
	"slices"

	"github.com/redis/go-redis/v9"

	"sluice/middleware/fault"
)

// isFull reports whether Redis refused to let a log grow beyond proto-max-bulk-len.
func isFull(err error) bool { return redis.HasErrorPrefix(err, "string exceeds maximum allowed size") }

// makeRoom completes the appends of the last pipeline that found their logs full.
func (p *plan) makeRoom(ctx context.Context, client *redis.Client) error {
	for i := range p.ops {
		op := &p.ops[i]
		err := op.appended.Err()
		for try := 0; try < 3 && isFull(err); try++ {
			err = op.shortenAndAppend(ctx, client)
		}
		if err != nil {
			return fault.Outage(fault.Redis, err)
		}
	}
	return nil
}

func (op *logOp) shortenAndAppend(ctx context.Context, client *redis.Client) error {
	name := string(op.name)
	data, err := client.Get(ctx, name).Bytes()
	if err != nil {
		return err
	}
	// Another worker may have made room by now. If one does later, the script changes nothing.
	err = client.Append(ctx, name, string(op.entries)).Err()
	if !isFull(err) {
		return err
	}
	var l log
	l.reset(op.shape)
	extend(&l, data)
	if err := client.Eval(ctx, trimScript, []string{name}, string(l.at(0)), len(data), l.shorten()).Err(); err != nil {
		return err
	}
	return client.Append(ctx, name, string(op.entries)).Err()
}

// shorten drops the entries that count for nothing or, if those are few, the older half of the orders.
func (l *log) shorten() []byte {
	if kept := l.after(math.MinInt64); kept != nil {
		return kept
	}
	times := make([]int64, len(l.rows))
	for i, r := range l.rows {
		times[i] = r.time
	}
	slices.Sort(times)
	return l.rewrite(overflowed, times[len(times)/2], l.len()/2)
}
