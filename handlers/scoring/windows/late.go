package windows

import (
	"context"
	"errors"
	"slices"
	"time"
)

// ErrLate ends a Count whose caller does not want to wait for late orders.
var ErrLate = errors.New("some of the orders are older than the windows in Redis")

// lateTimeout ends a read of history on a connection that has gone silent.
const lateTimeout = 5 * time.Minute

// findLate marks the logs that lack a part of some order's windows, and returns the indexes of those orders.
func (b *Batch) findLate() (late []int) {
	b.eachMissing(func(i int, op *logOp, missing span) {
		op.late, op.missing = true, op.missing.hull(missing)
		late = append(late, i)
	})
	return slices.Compact(late)
}

// loadLate completes the logs of orders whose windows reach back beyond what Redis holds. Each such order is
// already in its log, so late orders still count one another in turn; the stored orders that the log lacks go in front of it.
func (b *Batch) loadLate(ctx context.Context) error {
	if err := b.store.loadingLate.Acquire(ctx, 1); err != nil {
		return err
	}
	defer b.store.loadingLate.Release(1)
	ctx, cancel := context.WithTimeout(ctx, lateTimeout)
	defer cancel()
	var late []*logOp
	for i := range b.ops {
		if b.ops[i].late {
			late = append(late, &b.ops[i])
		}
	}
	stored := map[logKey][]byte{}
	for _, shape := range b.store.layout.shapes {
		if err := b.loadHistory(ctx, shape, late, stored); err != nil {
			return err
		}
	}
	// Redis is read second, so any order stored after these were appended is
	// found in the log, in its proper place behind them.
	err := b.store.readWhole(ctx, late)
	if err != nil {
		return err
	}
	b.eachMissing(func(_ int, op *logOp, missing span) {
		if op.missing.hull(missing) != op.missing {
			err = errLogChanged
		}
	})
	var held log
	for _, op := range late {
		held.reset(op.shape)
		extend(&held, op.whole())
		b.planTrim(op, &held)
		op.log = &log{}
		op.log.reset(op.shape)
		for e := range slices.Chunk(stored[op.key], held.size) {
			if !held.has(entry(e).id()) {
				extend(op.log, e)
			}
		}
		extend(op.log, op.whole())
	}
	return err
}

// eachMissing visits each order's logs that may lack a part of its windows.
func (b *Batch) eachMissing(visit func(i int, op *logOp, missing span)) {
	for i, subject := range b.subjects {
		for shape, index := range b.opsOf(i) {
			if index == noOp {
				continue
			}
			op := &b.ops[index]
			head, window := op.first(), subject.window(op.shape.retention)
			// What did not fit in Redis is far too much to read from PostgreSQL for each order.
			if overflowedIn(head, window) {
				continue
			}
			if missing := b.gaps[shape].missing(window, floorOf(head)); !missing.empty() {
				visit(i, op, missing)
			}
		}
	}
}

// loadHistory adds to stored the entries that the late logs of one shape may lack.
func (b *Batch) loadHistory(ctx context.Context, shape *shape, late []*logOp, stored map[logKey][]byte) error {
	q := Query{By: shape.by, Feedback: b.store.layout.ReadsFeedback()}
	var all span
	for _, op := range late {
		if op.shape == shape {
			q.Like = append(q.Like, b.subjects[op.lastSubject].Facts)
			all = all.hull(op.missing)
		}
	}
	if all.empty() {
		return nil
	}
	q.From, q.To = time.UnixMicro(all.from), time.UnixMicro(all.to)
	return b.store.history.Each(ctx, q, func(subject Subject) error {
		key, _ := shape.key(subject.Facts)
		if i, inBatch := b.byKey[key]; inBatch && b.ops[i].missing.holds(subject.time()) {
			stored[key] = shape.appendEntries(stored[key], added, &subject, 0)
		}
		return nil
	})
}
