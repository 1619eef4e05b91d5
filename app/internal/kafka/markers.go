package kafka

import (
	"context"
	"errors"
	"time"

	"sluice/middleware/consumer"
)

// markerInterval is how long a partition must be idle before it is searched for transaction markers.
const markerInterval = 200 * time.Millisecond

// skipMarkers commits past transaction markers and aborted records, until ctx ends. They have
// offsets, but Sarama delivers nothing for them, so at a partition's end they would count as lag for ever.
func (s *Subscriber) skipMarkers(ctx context.Context, p *partition) {
	ticker := time.NewTicker(markerInterval)
	defer ticker.Stop()
	for before := int64(consumer.NoOffset); ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		p.mu.Lock()
		next, idle := p.next, len(p.progress.pending) == 0
		p.mu.Unlock()
		if idle && next == before && next < p.claim.HighWaterMarkOffset() {
			// After an error the next tick tries again, and the consumer itself reports an outage.
			if to, err := s.admin.nextRecord(ctx, s.topic, p.claim.Partition(), next); err == nil {
				p.mu.Lock()
				p.moveTo(to)
				p.mu.Unlock()
			}
		}
		before = next
	}
}

var errFound = errors.New("found a record")

// nextRecord returns the first offset, at or after from, that may hold a record for a consumer.
func (a *Admin) nextRecord(ctx context.Context, topic string, partition int32, from int64) (int64, error) {
	spans, err := a.Spans(ctx, topic)
	if err != nil || int(partition) >= len(spans) || from < spans[partition].From { // what was deleted may have been records
		return from, err
	}
	next := max(from, spans[partition].To)
	err = a.Read(ctx, topic, []consumer.OffsetRange{{Partition: partition, From: from, To: next}}, func(records []consumer.Record) error {
		next = records[0].Offset
		return errFound
	})
	if errors.Is(err, errFound) {
		err = nil
	}
	return next, err
}
