package kafka

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/IBM/sarama"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/zeebo/xxh3"
)

// maxLanes is how many records one subscriber handles at once. Each costs a goroutine.
const maxLanes = 2048

func lanesFor(partitions int) int { return min(maxLanes/2, max(1, maxLanes/partitions)) }

// lanes hands one partition's records to the router side by side, where
// watermill-kafka would keep one in flight. A key's records go in turn, and one
// that is being retried holds up no other key.
type lanes struct {
	session sarama.ConsumerGroupSession
	router  chan<- *message.Message // has room for every lane
	most    int
	from    time.Time
	// work ends when the records in flight are given up, to be delivered again.
	work context.Context

	mu       sync.Mutex
	progress progress
	next     int64              // all before it is finished
	last     map[uint64]*flight // of each key that has unfinished records
	ready    []*flight          // waiting for a lane, oldest first
	running  int
	room     chan struct{} // signalled as the records in flight get fewer
}

// run deals out the claim's records until stop ends, then waits for the lanes
// to finish what they were dealt.
func (l *lanes) run(stop context.Context, claim sarama.ConsumerGroupClaim) {
	var pace pacer
	l.last, l.room = map[uint64]*flight{}, make(chan struct{}, 1)
	defer l.await(context.Background(), func() bool { return l.running == 0 })
	for l.await(stop, func() bool { return !l.progress.full(1) }) {
		select {
		case record, open := <-claim.Messages():
			if !open {
				return
			}
			l.deal(record)
			time.Sleep(pace.pause(record.Offset+1 >= claim.HighWaterMarkOffset()))
		case <-stop.Done():
			return
		}
	}
}

// await returns false if ctx ends before the condition holds.
func (l *lanes) await(ctx context.Context, holds func() bool) bool {
	for {
		l.mu.Lock()
		ok := holds()
		l.mu.Unlock()
		if ok {
			return true
		}
		select {
		case <-l.room:
		case <-ctx.Done():
			return false
		}
	}
}

func (l *lanes) deal(record *sarama.ConsumerMessage) {
	f := &flight{Context: l.work, lanes: l, record: record, key: uint64(record.Offset)} // without a key there is no order to keep
	if len(record.Key) > 0 {
		f.key = xxh3.Hash(record.Key)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.progress.deliver(record.Offset, recordBytes(record))
	if !l.from.IsZero() && record.Timestamp.Before(l.from) {
		l.mark(record)
		return
	}
	before := l.last[f.key]
	if l.last[f.key] = f; before != nil {
		before.next = f
		l.overlap(before)
		return
	}
	l.ready = append(l.ready, f)
	l.fill()
}

// fill gives free lanes to the records that have waited longest.
func (l *lanes) fill() {
	for len(l.ready) > 0 && l.running < l.most && l.work.Err() == nil {
		f := l.ready[0]
		l.ready[0], l.ready = nil, l.ready[1:]
		l.start(f)
	}
}

func (l *lanes) start(f *flight) {
	l.running++
	f.started = true
	l.router <- f.message()
}

// overlap starts the record behind one that has passed its turn. A copy waits,
// for deduplication to recognise it.
func (l *lanes) overlap(f *flight) {
	if next := f.next; f.passed && next != nil && !next.started && l.running < l.most && !bytes.Equal(f.record.Value, next.record.Value) {
		next.turn = make(chan struct{})
		l.start(next)
	}
}

// finish frees a record's lane. Nothing is marked once the work has ended.
func (l *lanes) finish(f *flight) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running--
	switch next := f.next; {
	case l.work.Err() != nil:
	case next == nil:
		delete(l.last, f.key)
	case next.started:
		close(next.turn)
	default:
		l.start(next)
	}
	if l.work.Err() == nil {
		l.mark(f.record)
	}
	l.fill()
	// Waking the dealer for many records at once saves a switch for each.
	if l.running == 0 || !l.progress.full(0.875) {
		select {
		case l.room <- struct{}{}:
		default:
		}
	}
}

// mark marks only the unbroken prefix of finished records.
func (l *lanes) mark(record *sarama.ConsumerMessage) {
	if next, moved := l.progress.finish(record.Offset); moved {
		l.next = next
		l.session.MarkOffset(record.Topic, record.Partition, next, "")
	}
}

// position returns the offset before which all is finished, and whether nothing is in flight.
func (l *lanes) position() (next int64, idle bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.next, len(l.progress.pending) == 0
}

// skipTo marks an offset before which there is no record left to finish.
func (l *lanes) skipTo(claim sarama.ConsumerGroupClaim, offset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.next = max(l.next, offset)
	l.session.MarkOffset(claim.Topic(), claim.Partition(), offset, "")
}

func recordBytes(record *sarama.ConsumerMessage) int {
	n := len(record.Key) + len(record.Value)
	for _, header := range record.Headers {
		n += len(header.Key) + len(header.Value)
	}
	return n
}
