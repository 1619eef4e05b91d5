package dispatch

import (
	"errors"
	"slices"

	"sluice/middleware/consumer"
)

// Record is one record that a subscriber has read.
type Record[S any] struct {
	consumer.Delivery
	// Source is what the subscriber needs to commit the record.
	Source S
	// KeyHash is the same for records that must stay in order, and zero if there is no order to keep.
	KeyHash uint64

	// The dispatcher's lock guards the rest.
	class
	prev, next *Record[S] // the unfinished records of its key
	batch      *batch[S]  // nil unless it is in the router
	blocked    bool       // it is in no list, and waits for prev
}

// class is what the records of one batch have in common. It keeps those that have come back apart from new ones.
type class struct {
	limit     int // the size of the largest batch
	postponed bool
}

// batch is the records of one message.
type batch[S any] struct {
	class
	records []*Record[S]
}

// queue holds the records that are not running, and forms their batches.
type queue[S any] struct {
	// The lists are taken in this order. unblocked has the records that failed or waited for their key.
	postponed, unblocked, arrived []*Record[S]
	last                          map[uint64]*Record[S] // the newest unfinished record of each key
}

func (q *queue[S]) push(r *Record[S]) {
	q.arrived = append(q.arrived, r)
	if r.KeyHash == 0 {
		return
	}
	if q.last == nil {
		q.last = map[uint64]*Record[S]{}
	}
	r.prev = q.last[r.KeyHash]
	if r.prev != nil {
		r.prev.next = r
	}
	q.last[r.KeyHash] = r
}

// head returns the list whose first record is next, or nil.
func (q *queue[S]) head() *[]*Record[S] {
	switch {
	case len(q.postponed) > 0:
		return &q.postponed
	case len(q.unblocked) > 0:
		return &q.unblocked
	case len(q.arrived) > 0:
		return &q.arrived
	}
	return nil
}

// hasFullBatch reports whether new records could not make the next batch larger.
func (q *queue[S]) hasFullBatch() bool {
	list := q.head()
	if list == nil {
		return false
	}
	return list == &q.postponed || len(q.unblocked)+len(q.arrived) >= (*list)[0].limit
}

// take returns the next batch, or nil if every record waits for an earlier one of its key.
func (q *queue[S]) take() *batch[S] {
	b := &batch[S]{}
	for list := q.head(); list != nil && b.hasRoomFor((*list)[0]); list = q.head() {
		r := (*list)[0]
		(*list)[0] = nil
		*list = (*list)[1:]
		if r.prev != nil && r.prev.batch != b {
			r.blocked = true
			continue
		}
		b.add(r)
		for next := r.next; next != nil && next.blocked && b.hasRoomFor(next); next = next.next {
			b.add(next)
		}
	}
	if len(b.records) == 0 {
		return nil
	}
	return b
}

func (b *batch[S]) hasRoomFor(r *Record[S]) bool {
	return len(b.records) == 0 || r.class == b.class && len(b.records) < b.limit
}

func (b *batch[S]) add(r *Record[S]) {
	r.batch, r.blocked = b, false
	b.records = append(b.records, r)
	b.class = r.class
}

// release ends a batch. Its records that are not done go again: together if they are
// postponed, alone if they have an error of their own, and otherwise in batches of half the size.
//
// Postponing cannot spin, because some other record has left the batch. A batch that is
// postponed as a whole would come back unchanged for ever, so it is halved too.
func (q *queue[S]) release(b *batch[S]) {
	shrinks := slices.ContainsFunc(b.records, func(r *Record[S]) bool { return !r.isPostponed() })
	for _, r := range b.records {
		r.batch = nil
		switch {
		case r.Done:
			q.remove(r)
		case r.isPostponed() && shrinks:
			q.requeue(r, class{limit: b.limit, postponed: true})
		case r.isPostponed(), r.Err == nil:
			q.requeue(r, class{limit: (len(b.records) + 1) / 2})
		default:
			q.requeue(r, class{limit: 1})
		}
	}
}

func (r *Record[S]) isPostponed() bool { return errors.Is(r.Err, consumer.ErrPostponed) }

func (q *queue[S]) requeue(r *Record[S], c class) {
	r.class, r.Err, r.blocked = c, nil, true
	q.unblockIfFirst(r)
}

func (q *queue[S]) unblockIfFirst(r *Record[S]) {
	if !r.blocked || r.prev != nil {
		return
	}
	r.blocked = false
	if r.postponed {
		q.postponed = append(q.postponed, r)
	} else {
		q.unblocked = append(q.unblocked, r)
	}
}

func (q *queue[S]) remove(r *Record[S]) {
	if r.prev != nil {
		r.prev.next = r.next
	}
	switch {
	case r.next != nil:
		r.next.prev = r.prev
		q.unblockIfFirst(r.next)
	case r.prev != nil:
		q.last[r.KeyHash] = r.prev
	default:
		delete(q.last, r.KeyHash)
	}
	r.prev, r.next = nil, nil
}
