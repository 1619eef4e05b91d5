package windows

import (
	"context"
	"time"
)

// rebuildChunk is how many orders are gathered for one round trip.
const rebuildChunk = 20_000

// Rebuild fills an empty keyspace from the stored orders, as far back from the
// newest as the windows reach. No order may be stored until it returns. It
// calls progress now and then with the number of orders read.
func Rebuild(ctx context.Context, keyspace Keyspace, layout *Layout, history History, progress func(orders int)) error {
	pipe := keyspace.Redis.Pipeline()
	voucher := keyspace.ask(ctx, pipe)
	if err := run(ctx, pipe); err != nil {
		return err
	}
	// Written first, so that a flush in the middle shows at the end.
	pipe.HSet(ctx, keyspace.state(), serverField, voucher.identity())

	oldest, newest, found, err := history.Span(ctx)
	if err != nil {
		return err
	}
	if found {
		pipe.HSet(ctx, keyspace.state(), oldestField, oldest.UnixMicro(), newestField, newest.UnixMicro())
	}
	if err := run(ctx, pipe); err != nil {
		return err
	}
	if found {
		f := filler{keyspace: keyspace, layout: layout, newest: newest, progress: progress}
		if err := f.fill(ctx, history); err != nil {
			return err
		}
	}
	pipe.HSet(ctx, keyspace.state(), layoutField, layout.String())
	voucher = keyspace.ask(ctx, pipe)
	if err := run(ctx, pipe); err != nil {
		return err
	}
	return voucher.intact()
}

type filler struct {
	keyspace Keyspace
	layout   *Layout
	newest   time.Time
	progress func(int)

	orders int
	logs   map[logKey]*pendingLog
	hours  map[int64]bool
}

type pendingLog struct {
	shape   *shape
	entries []byte
}

func (f *filler) fill(ctx context.Context, history History) error {
	var keep time.Duration
	for _, s := range f.layout.shapes {
		keep = max(keep, s.keep())
	}
	f.logs, f.hours = map[logKey]*pendingLog{}, map[int64]bool{}
	err := history.Each(ctx, Query{From: f.newest.Add(-keep), To: f.newest}, func(subject Subject) error {
		if f.add(subject); f.orders%rebuildChunk != 0 {
			return nil
		}
		return f.write(ctx)
	})
	if err != nil {
		return err
	}
	return f.write(ctx)
}

func (f *filler) add(subject Subject) {
	f.orders++
	f.hours[hourOf(subject.time())] = true
	for _, s := range f.layout.shapes {
		if f.newest.Sub(subject.CreatedAt) >= s.keep() {
			continue
		}
		if key, ok := s.key(subject.Facts); ok {
			l := f.logs[key]
			if l == nil {
				l = &pendingLog{shape: s}
				f.logs[key] = l
			}
			l.entries = s.appendEntry(l.entries, added, subject, 0)
		}
	}
}

func (f *filler) write(ctx context.Context) error {
	pipe, now := f.keyspace.Redis.Pipeline(), time.Now()
	for hour := range f.hours {
		f.keyspace.noteHour(ctx, pipe, hour, now)
	}
	for key, l := range f.logs {
		name := f.keyspace.log(key)
		pipe.Do(ctx, "append", name, l.entries)
		pipe.Expire(ctx, name, l.shape.expiry())
	}
	clear(f.hours)
	clear(f.logs)
	f.progress(f.orders)
	return run(ctx, pipe)
}
