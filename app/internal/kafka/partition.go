package kafka

import (
	"context"
	"sync"
	"time"

	"github.com/IBM/sarama"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/zeebo/xxh3"

	"sluice/app/internal/dispatch"
	"sluice/middleware/consumer"
)

type record = dispatch.Record[position]

// partition feeds one claimed partition to the dispatcher, and commits what is finished.
type partition struct {
	session sarama.ConsumerGroupSession
	claim   sarama.ConsumerGroupClaim
	// from is the time before which records are skipped.
	from time.Time
	// moved is signalled when next has risen.
	moved chan struct{}

	// mu guards the rest. All partitions of a session share it, so committing a batch takes one lock.
	mu       *sync.Mutex
	progress progress
	next     int64 // the offset to commit: all records before it are finished
}

// read takes the claim's records until stop ends, then waits for them to be finished or given up.
func (p *partition) read(stop context.Context, d *dispatch.Dispatcher[position]) {
	defer p.await(d.Work, func() bool { return len(p.progress.pending) == 0 })
	var records []*record
	for p.await(stop, func() bool { return !p.progress.full() }) {
		select {
		case first, open := <-p.claim.Messages():
			if !open {
				return
			}
			records = p.appendFetched(records[:0], first)
			p.track(records)
			d.Add(records...)
			clear(records)
		case <-stop.Done():
			return
		}
	}
}

// await blocks until the condition holds. It returns false if ctx ends first.
func (p *partition) await(ctx context.Context, holds func() bool) bool {
	for {
		p.mu.Lock()
		ok := holds()
		p.mu.Unlock()
		if ok {
			return true
		}
		select {
		case <-p.moved:
		case <-ctx.Done():
			return false
		}
	}
}

// appendFetched appends a record, and up to a batch of those that Sarama has ready behind it.
func (p *partition) appendFetched(records []*record, next *sarama.ConsumerMessage) []*record {
	for bytes := 0; next != nil; {
		r := p.newRecord(next)
		records = append(records, r)
		bytes += r.Source.bytes
		next = nil
		if len(records) < consumer.DefaultMaxBatch && bytes < maxInFlightBytes/4 {
			select {
			case next = <-p.claim.Messages():
			default:
			}
		}
	}
	return records
}

func (p *partition) newRecord(m *sarama.ConsumerMessage) *record {
	r := &record{Source: position{partition: p, offset: m.Offset, bytes: len(m.Key) + len(m.Value)}}
	r.Origin = consumer.Origin{Topic: m.Topic, Partition: m.Partition, Offset: m.Offset, Timestamp: m.Timestamp}
	r.Key = m.Key
	r.Payload = m.Value
	r.Headers = make(message.Metadata, len(m.Headers))
	for _, header := range m.Headers {
		r.Headers[string(header.Key)] = string(header.Value)
		r.Source.bytes += len(header.Key) + len(header.Value)
	}
	if sequence := r.Headers[consumer.SequenceHeader]; sequence != "" {
		r.KeyHash = xxh3.HashStringSeed(sequence, 1) | 1 // seeded, so that no key is taken for it
	} else if len(m.Key) > 0 {
		r.KeyHash = xxh3.Hash(m.Key) | 1
	}
	r.Done = !p.from.IsZero() && m.Timestamp.Before(p.from)
	r.Source.finished = r.Done
	return r
}

// track counts records as in flight, and commits past those that are skipped.
func (p *partition) track(records []*record) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range records {
		p.progress.deliver(&r.Source)
	}
	p.commit()
}

// commitBatch commits the records of a batch that are done. They may come from any of one session's partitions.
func commitBatch(batch []*record) {
	mu := batch[0].Source.partition.mu
	mu.Lock()
	defer mu.Unlock()
	for _, r := range batch {
		r.Source.finished = r.Done
	}
	for _, r := range batch {
		r.Source.partition.commit()
	}
}

// commit marks the unbroken prefix of finished records. Sarama sends the mark a moment later.
func (p *partition) commit() {
	if next, moved := p.progress.advance(); moved {
		p.moveTo(next)
	}
}

// moveTo marks an offset, and wakes whoever awaits the partition.
func (p *partition) moveTo(offset int64) {
	p.next = max(p.next, offset)
	p.session.MarkOffset(p.claim.Topic(), p.claim.Partition(), offset, "")
	select {
	case p.moved <- struct{}{}:
	default:
	}
}
