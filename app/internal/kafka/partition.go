package kafka

import (
	"context"
	"time"

	"github.com/IBM/sarama"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/zeebo/xxh3"

	"sluice/middleware/consumer"
)

// partition feeds one claimed partition to the dispatcher, and commits what is finished.
type partition struct {
	session sarama.ConsumerGroupSession
	claim   sarama.ConsumerGroupClaim
	// from is the time before which records are skipped.
	from time.Time
	// moved is signalled when next has risen.
	moved chan struct{}

	// The dispatcher's lock guards these.
	progress progress
	next     int64 // the offset to commit: all records before it are finished
}

// read takes the claim's records until stop ends, then waits for them to be finished or given up.
func (p *partition) read(stop context.Context, d *dispatcher) {
	defer d.await(d.work, p, func() bool { return len(p.progress.pending) == 0 })
	var records []*record
	for d.await(stop, p, func() bool { return !p.progress.full() }) {
		select {
		case first, open := <-p.claim.Messages():
			if !open {
				return
			}
			records = p.appendFetched(records[:0], first)
			d.add(p, records)
			clear(records)
		case <-stop.Done():
			return
		}
	}
}

// appendFetched appends a record, and up to a batch of those that Sarama has ready behind it.
func (p *partition) appendFetched(records []*record, next *sarama.ConsumerMessage) []*record {
	for bytes := 0; next != nil; {
		r := p.newRecord(next)
		records = append(records, r)
		bytes += r.bytes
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
	r := &record{partition: p, offset: m.Offset, bytes: len(m.Key) + len(m.Value)}
	r.Origin = consumer.Origin{Topic: m.Topic, Partition: m.Partition, Offset: m.Offset, Timestamp: m.Timestamp}
	r.Key = m.Key
	r.Payload = m.Value
	r.Headers = make(message.Metadata, len(m.Headers))
	for _, header := range m.Headers {
		r.Headers[string(header.Key)] = string(header.Value)
		r.bytes += len(header.Key) + len(header.Value)
	}
	if sequence := r.Headers[consumer.SequenceHeader]; sequence != "" {
		r.keyHash = xxh3.HashStringSeed(sequence, 1) | 1 // seeded, so that no key is taken for it
	} else if len(m.Key) > 0 {
		r.keyHash = xxh3.Hash(m.Key) | 1
	}
	r.Done = !p.from.IsZero() && m.Timestamp.Before(p.from)
	r.finished = r.Done
	return r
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
