package verify

import (
	"context"

	"sluice/handlers/deadletter"
	"sluice/middleware/consumer"
)

// topicLetter is a record of the dead-letter or the replay topic, and what the database knows of it.
type topicLetter struct {
	consumer.DeadLetter
	readAt consumer.Origin
	stored deadletter.LookupResult
}

// eachLetter reads the dead-letter or the replay topic, and looks each letter up.
func (v *Verifier) eachLetter(ctx context.Context, topic string, spans []consumer.OffsetRange, visit func([]topicLetter) error) error {
	return v.Kafka.Read(ctx, topic, spans, func(records []consumer.Record) error {
		letters := make([]consumer.DeadLetter, len(records))
		for i, record := range records {
			letters[i] = consumer.ReadDeadLetter(record)
		}
		stored, err := v.Letters.Lookup(ctx, letters)
		if err != nil {
			return err
		}
		all := make([]topicLetter, len(records))
		for i, record := range records {
			all[i] = topicLetter{DeadLetter: letters[i], readAt: record.Origin, stored: stored[i]}
		}
		return visit(all)
	})
}

// checkLetters checks that each dead letter whose offset is committed is stored.
// The others are in flight, but still explain why their orders have no row.
func (r *run) checkLetters(ctx context.Context) error {
	passed, ahead, err := r.Kafka.Split(ctx, r.DeadLetters.Group, r.DeadLetters.Topic)
	if err != nil {
		return err
	}
	if err := r.compareLetters(ctx, passed, true); err != nil {
		return err
	}
	return r.compareLetters(ctx, ahead, false)
}

func (r *run) compareLetters(ctx context.Context, spans []consumer.OffsetRange, committed bool) error {
	return r.eachLetter(ctx, r.DeadLetters.Topic, spans, func(letters []topicLetter) error {
		r.Checked.DeadLetters += int64(len(letters))
		var keys []string
		for _, l := range letters {
			if !l.stored.Stored && l.Handler == r.Handler {
				keys = append(keys, recordKey(l.Origin))
			}
			if l.stored.Failed || !committed {
				continue
			}
			if l.stored.Erased { // only its history is missing
				l.Key, l.Payload, l.Headers, l.Error = nil, nil, nil, ""
			}
			// One by one, so that a letter's failures are recorded in their order.
			if r.Repair {
				if err := r.Letters.Save(ctx, l.Scrubbed(r.Cards.Scrub)); err != nil {
					return err
				}
			}
			r.addRepairable(MissingLetter, position(l.readAt), "the failure of %s in %s is not stored", position(l.Origin), l.Handler)
		}
		_, err := r.scratch.explain(ctx, keys)
		return err
	})
}

// checkReplays finds letters that a restore has opened again. A replay is recorded before it is sent.
func (r *run) checkReplays(ctx context.Context) error {
	spans, err := r.Kafka.Spans(ctx, r.Replays.Topic)
	if err != nil {
		return err
	}
	return r.eachLetter(ctx, r.Replays.Topic, spans, func(replays []topicLetter) error {
		for _, l := range replays {
			if !l.stored.Stored || l.stored.Erased || l.stored.Replays >= l.Replay {
				continue
			}
			if r.Repair {
				if err := r.Letters.RestoreReplay(ctx, l.DeadLetter, l.readAt.Timestamp); err != nil {
					return err
				}
			}
			r.addRepairable(MissingReplay, position(l.readAt), "replay %d of the dead letter from %s is not recorded", l.Replay, position(l.Origin))
		}
		return nil
	})
}
