package privacy

import (
	"context"
	"time"

	"github.com/zeebo/xxh3"

	"sluice/handlers/ingest"
	"sluice/handlers/order"
	"sluice/handlers/payment"
	"sluice/handlers/sink"
	"sluice/middleware/consumer"
)

// expiry is what a run has learnt about the old orders that Kafka holds.
type expiry struct {
	before time.Time
	// held is the hashes of their ids. A collision only leaves an order for a later run.
	held map[uint64]bool
	// read is how far each topic has been read.
	read map[string][]consumer.OffsetRange
	// dryRunErased is those that a dry run would have erased.
	dryRunErased map[int64]bool
}

func newExpiry(before time.Time) *expiry {
	return &expiry{before: before, held: map[uint64]bool{}, read: map[string][]consumer.OffsetRange{}, dryRunErased: map[int64]bool{}}
}

// inKafka reports whether Kafka holds anything of the order, or may be about to.
func (r *run) inKafka(row *sink.Row, due *payment.Charge) bool {
	return r.expiry.held[xxh3.HashString(row.ID)] || row.ScoredAt.After(r.horizon) ||
		row.Review != nil && row.Review.At.After(r.horizon) || due != nil && due.Announced() && due.At.After(r.horizon)
}

// findHeld reads what was written to the topics since it was last called. A topic's oldest
// record cannot tell which orders it holds: a repeat or a rewind writes an old order
// anew. Each topic comes before those that it feeds, so nothing slips between two.
func (r *run) findHeld(ctx context.Context) error {
	for _, topic := range []string{r.Incoming.Topic, r.Replays.Topic, r.DecidedTopic, r.Payments.Topic} {
		spans, err := r.Kafka.Spans(ctx, topic)
		if err != nil {
			return err
		}
		read := r.expiry.read[topic]
		for i := range min(len(spans), len(read)) {
			spans[i].From = max(spans[i].From, read[i].To)
		}
		r.expiry.read[topic] = spans
		err = r.Kafka.Read(ctx, topic, spans, func(records []consumer.Record) (err error) {
			if topic == r.Replays.Topic {
				records, err = r.replayable(ctx, records)
				if err != nil {
					return err
				}
			}
			return r.hold(ctx, records)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// replayable returns the messages that a rewind of the replays would hand to a handler.
func (r *run) replayable(ctx context.Context, replays []consumer.Record) (records []consumer.Record, err error) {
	letters := make([]consumer.DeadLetter, len(replays))
	for i, replay := range replays {
		letters[i] = consumer.ReadDeadLetter(replay)
	}
	standings, err := r.Letters.Lookup(ctx, letters)
	for i, standing := range standings {
		if !standing.Erased && !r.expiry.dryRunErased[standing.ID] {
			records = append(records, letters[i].Record)
		}
	}
	return records, err
}

// hold remembers only the orders that would otherwise expire, which are seldom many.
func (r *run) hold(ctx context.Context, records []consumer.Record) error {
	ids := make([]string, 0, len(records))
	for _, record := range records {
		if record.Topic == r.Incoming.Topic {
			ids = append(ids, ingest.IDOf(record))
		} else if e, err := order.ReadPartialEvent(record.Payload); err == nil {
			ids = append(ids, e.Order.ID)
		}
	}
	old, err := r.Orders.OldAmong(ctx, ids, r.expiry.before, r.horizon)
	for _, id := range old {
		r.expiry.held[xxh3.HashString(id)] = true
	}
	return err
}
