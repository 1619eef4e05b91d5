package windows

import (
	"context"
	"slices"
	"strings"
	"time"

	"sluice/handlers/order"
)

// Batch is the windows of some orders that have just been counted. Its methods take
// an order's index in the batch, and must be called for each order in turn.
type Batch struct {
	plan
	store    *Store
	now      time.Time
	subjects []*Subject
	gaps     []gaps  // by shape
	opOf     []int32 // by subject, then by shape
	// feedback is what arrived before its order was scored, as in an import, by index in subjects.
	feedback map[int]Feedback

	reader reader
	spare  []*log // for logs that are too short to cache
	// assumed are the rows of cached logs whose verdict and labels are not in Redis yet.
	assumed []assumedVerdict
	trims   []pendingTrim
	err     error
}

type assumedVerdict struct {
	log *log
	row int
	// What the row had before.
	mask      uint32
	lastLabel int32
}

func (b *Batch) reset() {
	b.plan.reset()
	b.subjects, b.opOf, b.feedback = nil, b.opOf[:0], nil
	b.assumed, b.trims, b.err, b.reader.log = nil, nil, nil, nil
}

// prepare plans the appends of the orders, and reads what that needs.
func (b *Batch) prepare(ctx context.Context, subjects []*Subject) error {
	s := b.store
	b.subjects = subjects
	for i, subject := range subjects {
		b.noteHour(subject)
		for _, shape := range s.layout.shapes {
			op := b.add(shape, added, subject, b.now.Unix())
			b.opOf = append(b.opOf, op)
			if op != noOp {
				b.ops[op].lastSubject = i
			}
		}
	}
	if err := b.loadFeedback(ctx); err != nil {
		return err
	}
	var err error
	b.gaps, err = s.currentGaps(ctx, b.now)
	return err
}

func (b *Batch) appendAndRead(ctx context.Context) error {
	if err := b.store.write(ctx, &b.plan, b.now, true); err != nil {
		return err
	}
	return b.store.rereadTrimmed(ctx, b.ops)
}

// loadFeedback reads the labels and outcomes of the orders that a later order of the batch counts.
func (b *Batch) loadFeedback(ctx context.Context) error {
	var indexes []int
	var ids []string
	for i, subject := range b.subjects {
		if b.NeedsVerdict(i) {
			indexes = append(indexes, i)
			ids = append(ids, subject.ID)
		}
	}
	if ids == nil || !b.store.layout.ReadsFeedback() {
		return nil
	}
	found, err := b.store.history.Feedback(ctx, ids)
	b.feedback = make(map[int]Feedback)
	for n, f := range found {
		if f.Labels != nil || f.Result != "" {
			b.feedback[indexes[n]] = f
		}
	}
	return err
}

// useLocked calls use with the store's lock held, as the cached logs are shared with other batches.
func (b *Batch) useLocked(use func(*Batch)) {
	b.store.mu.Lock()
	defer b.store.mu.Unlock()
	defer b.store.cache.shrink(b.now)
	defer func() {
		// The verdicts that are stored come back through Redis.
		for _, a := range b.assumed {
			a.log.rows[a.row].lastLabel = a.lastLabel
			a.log.setMask(a.row, a.mask)
		}
	}()
	use(b)
}

func (b *Batch) opsOf(i int) []int32 {
	shapes := len(b.store.layout.shapes)
	return b.opOf[i*shapes : (i+1)*shapes]
}

// Features writes an order's features to values, in the order of the layout. It returns the entities
// with more orders in a window than Redis can hold, whose values leave out the oldest.
func (b *Batch) Features(i int, values []order.Value) (full []string) {
	subject := b.subjects[i]
	for _, index := range b.opsOf(i) {
		if index == noOp {
			continue
		}
		op := &b.ops[index]
		if op.log == nil {
			b.open(op)
		}
		own := op.log.find(subject.id())
		if own == noRow {
			b.err = errLogChanged
			continue
		}
		if overflowedIn(op.first(), subject.window(op.shape.retention)) {
			full = append(full, op.shape.entity())
		}
		b.reader.answer(op.log, own, subject, values)
	}
	return full
}

// NeedsVerdict reports whether the order's verdict can bear on the features of a later one in the batch.
func (b *Batch) NeedsVerdict(i int) bool {
	return slices.ContainsFunc(b.opsOf(i), func(op int32) bool { return op != noOp && b.ops[op].readsVerdictOf(i) })
}

func (op *logOp) readsVerdictOf(i int) bool { return op.lastSubject > i && op.shape.detailed() }

// SetVerdict lets the batch's later orders see a verdict, and the order's feedback. Other batches see the verdict
// once Store.Revise has been called.
func (b *Batch) SetVerdict(i int, verdict order.Status) {
	for _, index := range b.opsOf(i) {
		if index == noOp {
			continue
		}
		op := &b.ops[index]
		switch {
		case op.readsVerdictOf(i):
			b.assume(op, i, verdict)
		case op.lastSubject == i:
			b.close(op)
		}
	}
}

// assume puts a verdict that is not stored yet into the worker's copy of a log.
func (b *Batch) assume(op *logOp, i int, verdict order.Status) {
	subject, feedback := b.subjects[i], b.feedback[i]
	own := op.log.find(subject.id())
	if own == noRow || op.log.rows[own].revision > 0 {
		return // it has been stored before
	}
	if op.cached != nil {
		b.assumed = append(b.assumed, assumedVerdict{op.log, own, op.log.rows[own].mask, op.log.rows[own].lastLabel})
	}
	facts := subject.Facts
	facts.Lifecycle = &order.Lifecycle{Verdict: verdict, Status: verdict, Result: feedback.Result, Code: feedback.Code}
	op.log.setMask(own, op.shape.mask(facts))
	if op.shape.labelled && feedback.Labels != nil {
		for _, n := range latestLabels(feedback.Labels) {
			op.log.addLabel(own, feedback.Labels[n].KnownAt.UnixMicro(), labelRank(n, feedback.Labels[n]))
		}
	}
}

// open parses what was read of a log. A long one is cached from now on.
func (b *Batch) open(op *logOp) {
	if op.cached != nil {
		op.cached.catchUp(op.cachedLen, op.tail.Val())
		op.log = &op.cached.log
		return
	}
	whole, head := op.whole(), op.first()
	if len(whole) < minCached*op.shape.entryBytes() {
		op.log = b.spareLog(op.shape)
		extend(op.log, whole)
		return
	}
	// Another batch may have cached it meanwhile.
	op.cached = b.store.cache.get(op.key, b.now)
	if op.cached == nil || string(op.cached.at(0)) != head {
		op.cached = &cachedLog{}
		op.cached.reset(op.shape)
	}
	op.cached.catchUp(0, whole)
	op.log, op.cachedHead = &op.cached.log, strings.Clone(head)
	op.mget.Val()[op.place] = "" // so that it is not held twice while its index is built
}

func (b *Batch) spareLog(s *shape) *log {
	var l *log
	if last := len(b.spare) - 1; last >= 0 {
		l, b.spare = b.spare[last], b.spare[:last]
	} else {
		l = &log{}
	}
	l.reset(s)
	return l
}

// close trims, caches or recycles a log, after the batch's last order that reads it.
func (b *Batch) close(op *logOp) {
	switch {
	case op.late: // its log is not the one in Redis
	case op.cached == nil:
		b.planTrim(op, op.log)
		b.spare = append(b.spare, op.log)
	case op.cached.dueForTrim(b.now) && b.planTrim(op, op.log):
		b.store.cache.logs.Remove(op.key)
	default:
		b.store.cache.put(op.key, op.cached, b.now)
	}
	op.log = nil
}
