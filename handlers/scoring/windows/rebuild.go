package windows

import (
	"context"
	"slices"
	"time"
)

const (
	// rebuildChunk is how many orders are gathered for one round trip.
	rebuildChunk = 20_000
	// maxAppendBytes keeps one append well below the least limit that Redis can put on a string.
	maxAppendBytes = 256 << 10
	// abandonedAfter clears away a keyspace whose builder has died.
	abandonedAfter = 24 * time.Hour
)

// Builder fills an empty keyspace. No Store opens on it until Finish.
type Builder struct {
	Keyspace Keyspace
	Layout   *Layout
	// Progress is called now and then with the number of orders so far.
	Progress func(orders int)
	// Orders counts those added.
	Orders int

	plan plan
}

// Fill adds the stored orders, as far back from the newest as the windows reach.
func (b *Builder) Fill(ctx context.Context, history History) error {
	oldest, newest, found, err := history.Span(ctx)
	if err != nil {
		return err
	}
	pipe, state := b.Keyspace.Redis.Pipeline(), b.Keyspace.state()
	check := b.Keyspace.queueCheck(ctx, pipe)
	if err := run(ctx, pipe); err != nil {
		return err
	}
	// Written first, so that a flush in the middle shows at the end.
	pipe.HSet(ctx, state, serverField, check.identity())
	pipe.Expire(ctx, state, abandonedAfter)
	if found {
		pipe.HSet(ctx, state, oldestField, oldest.UnixMicro(), newestField, newest.UnixMicro())
	}
	if err := run(ctx, pipe); err != nil || !found || len(b.Layout.shapes) == 0 {
		return err
	}
	q := Query{From: newest.Add(-b.Layout.Reach()), To: newest, Feedback: b.Layout.ReadsFeedback()}
	return history.Each(ctx, q, func(subject Subject) error {
		return b.add(ctx, &subject, newest.Sub(subject.CreatedAt))
	})
}

// Add adds an order that was stored after Fill began. One that Fill saw too counts once.
func (b *Builder) Add(ctx context.Context, subject Subject) error { return b.add(ctx, &subject, 0) }

func (b *Builder) add(ctx context.Context, subject *Subject, age time.Duration) error {
	b.plan.noteHour(subject)
	longest := 0
	for _, s := range b.Layout.shapes {
		if age >= s.keep() {
			continue
		}
		if op := b.plan.add(s, added, subject, 0); op != noOp {
			longest = max(longest, len(b.plan.ops[op].entries))
		}
	}
	b.Orders++
	if b.Orders%rebuildChunk != 0 && longest < maxAppendBytes {
		return nil
	}
	return b.write(ctx)
}

func (b *Builder) write(ctx context.Context) error {
	defer b.plan.reset()
	pipe, now := b.Keyspace.Redis.Pipeline(), time.Now()
	slices.Sort(b.plan.hours)
	for _, hour := range slices.Compact(b.plan.hours) {
		b.Keyspace.noteHour(ctx, pipe, hour, now)
	}
	for i := range b.plan.ops {
		op := &b.plan.ops[i]
		op.expirySeconds = int64(op.shape.expiry().Seconds())
		b.plan.queueAppend(ctx, pipe, b.Keyspace, op)
	}
	b.Progress(b.Orders)
	if err := run(ctx, pipe); !isFull(err) {
		return err
	}
	return b.plan.makeRoom(ctx, b.Keyspace.Redis)
}

// Finish marks the keyspace as complete. Every stored order must have been added,
// and no other may be stored until workers use this keyspace.
func (b *Builder) Finish(ctx context.Context) error {
	if err := b.write(ctx); err != nil {
		return err
	}
	pipe := b.Keyspace.Redis.Pipeline()
	pipe.HSet(ctx, b.Keyspace.state(), layoutField, b.Layout.String())
	pipe.Persist(ctx, b.Keyspace.state())
	check := b.Keyspace.queueCheck(ctx, pipe)
	if err := run(ctx, pipe); err != nil {
		return err
	}
	return check.intact()
}
