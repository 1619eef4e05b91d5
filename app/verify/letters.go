package verify

import (
	"context"
	"fmt"

	"sluice/handlers/deadletter"
	"sluice/middleware/consumer"
)

// eachLetter reads the dead-letter or the replay topic, and looks each letter up.
func (v *Verifier) eachLetter(ctx context.Context, topic string, spans []consumer.OffsetRange,
	visit func([]consumer.Record, []consumer.DeadLetter, []deadletter.LookupResult) error,
) error {
	return v.Kafka.Read(ctx, topic, spans, func(records []consumer.Record) error {
		letters := make([]consumer.DeadLetter, len(records))
		for i, record := range records {
			letters[i] = consumer.ReadDeadLetter(record)
		}
		standings, err := v.Letters.Lookup(ctx, letters)
		if err != nil {
			return err
		}
		return visit(records, letters, standings)
	})
}

// checkLetters wants each dead letter stored that its group has passed. The
// rest are on their way, and still account for their orders.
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

func (r *run) compareLetters(ctx context.Context, spans []consumer.OffsetRange, due bool) error {
	return r.eachLetter(ctx, r.DeadLetters.Topic, spans, func(records []consumer.Record, letters []consumer.DeadLetter, standings []deadletter.LookupResult) error {
		r.Checked.DeadLetters += int64(len(records))
		var keys []string
		for i, l := range letters {
			if !standings[i].Stored && l.Handler == r.Handler {
				keys = append(keys, recordKey(l.Origin))
			}
			if standings[i].Failed || !due {
				continue
			}
			if standings[i].Erased { // only its history is missing
				l.Key, l.Payload, l.Headers, l.Error = nil, nil, nil, ""
			}
			// One by one, so that a letter's failures are recorded in their order.
			if r.Repair {
				if err := r.Letters.Save(ctx, l.Scrubbed(r.Cards.Scrub)); err != nil {
					return err
				}
			}
			r.add(Difference{MissingLetter, place(records[i].Origin), fmt.Sprintf("the failure of %s in %s is not stored", place(l.Origin), l.Handler), r.Repair})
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
	return r.eachLetter(ctx, r.Replays.Topic, spans, func(records []consumer.Record, replays []consumer.DeadLetter, standings []deadletter.LookupResult) error {
		for i, replay := range replays {
			if !standings[i].Stored || standings[i].Erased || standings[i].Replays >= replay.Replay {
				continue
			}
			if r.Repair {
				if err := r.Letters.RestoreReplay(ctx, replay, records[i].Timestamp); err != nil {
					return err
				}
			}
			r.add(Difference{MissingReplay, place(records[i].Origin), fmt.Sprintf("replay %d of the dead letter from %s is not recorded", replay.Replay, place(replay.Origin)), r.Repair})
		}
		return nil
	})
}
