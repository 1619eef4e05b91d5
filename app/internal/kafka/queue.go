package kafka

import (
	"errors"

	"sluice/middleware/consumer"
)

// record is one unfinished record of a partition.
type record struct {
	consumer.Delivery
	partition *partition
	offset    int64 // in this partition; a replay's Origin has the offset of the original record
	bytes     int
	keyHash   uint64 // zero without a key, when there is no order to keep

	// The dispatcher's lock guards the rest.
	finished   bool
	limit      int     // the size of the largest batch that it may join
	prev, next *record // the unfinished records of its key
	batch      *batch  // nil unless it is in the router
	blocked    bool    // it is in no list, and waits for prev
}

// batch is the records of one message.
type batch struct {
	records []*record
	limit   int
}

// queue holds the records that are not running, and forms their batches.
type queue struct {
	// unblocked has the records that were nacked or waited for their key. They go before those that have only arrived.
	unblocked, arrived []*record
	last               map[uint64]*record // the newest unfinished record of each key
}

func (q *queue) push(r *record) {
	q.arrived = append(q.arrived, r)
	if r.keyHash == 0 {
		return
	}
	if q.last == nil {
		q.last = map[uint64]*record{}
	}
	r.prev = q.last[r.keyHash]
	if r.prev != nil {
		r.prev.next = r
	}
	q.last[r.keyHash] = r
}

// head returns the list whose first record is next, or nil.
func (q *queue) head() *[]*record {
	switch {
	case len(q.unblocked) > 0:
		return &q.unblocked
	case len(q.arrived) > 0:
		return &q.arrived
	}
	return nil
}

// hasFullBatch reports whether waiting could not make the next batch larger.
func (q *queue) hasFullBatch() bool {
	list := q.head()
	return list != nil && len(q.unblocked)+len(q.arrived) >= (*list)[0].limit
}

// take returns the next batch, or nil if every record waits for an earlier one of its key.
func (q *queue) take() *batch {
	b := &batch{}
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

// hasRoomFor keeps records that have come back, whose limit is lower, apart from new ones.
func (b *batch) hasRoomFor(r *record) bool {
	return len(b.records) == 0 || r.limit == b.limit && len(b.records) < b.limit
}

func (b *batch) add(r *record) {
	r.batch, r.blocked = b, false
	b.records = append(b.records, r)
	b.limit = r.limit
}

// release ends a batch. Its records that are not done go again: alone if they
// have an error of their own, and otherwise in batches of half the size.
func (q *queue) release(b *batch) {
	for _, r := range b.records {
		r.batch = nil
		switch {
		case r.Done:
			q.remove(r)
		case r.Err != nil && !errors.Is(r.Err, consumer.ErrPostponed):
			r.limit, r.Err = 1, nil
			q.block(r)
		default:
			r.limit, r.Err = (len(b.records)+1)/2, nil
			q.block(r)
		}
	}
}

func (q *queue) block(r *record) {
	r.blocked = true
	q.unblockIfFirst(r)
}

func (q *queue) unblockIfFirst(r *record) {
	if r.blocked && r.prev == nil {
		r.blocked = false
		q.unblocked = append(q.unblocked, r)
	}
}

func (q *queue) remove(r *record) {
	r.finished = true
	if r.prev != nil {
		r.prev.next = r.next
	}
	switch {
	case r.next != nil:
		r.next.prev = r.prev
		q.unblockIfFirst(r.next)
	case r.prev != nil:
		q.last[r.keyHash] = r.prev
	default:
		delete(q.last, r.keyHash)
	}
	r.prev, r.next = nil, nil
}
