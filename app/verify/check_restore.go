package verify

import (
	"context"
	"errors"
	"slices"
	"time"

	"sluice/handlers/scoring/state"
	"sluice/middleware/consumer"
)

const (
	// tailLength is how many records of each partition are looked at first.
	tailLength = 512
	// announceDelay is the usual limit on the time between scoring a verdict and first announcing it.
	announceDelay = 5 * time.Second
)

// CheckRestore is the cheap test for a database that has gone back in time. If the newest
// announced verdicts or audited changes are not stored, it holds scoring back, and returns state.ErrHeld.
// Each is stored before it is announced, so no crash or race looks like that.
func (v *Verifier) CheckRestore(ctx context.Context) error {
	book := v.Epochs.Rulebook
	for {
		shared, _, err := book.Load(ctx)
		if err != nil {
			return err
		}
		if shared.Held() {
			return state.ErrHeld
		}
		lacksChanges, err := v.RestoreRevocations(ctx)
		if err != nil {
			return err
		}
		missing, err := v.missingFromTail(ctx)
		if err != nil {
			return err
		}
		switch {
		case missing != nil:
			v.Log.Error("an announced verdict has no row", "order", missing.ID, "announced_at", position(missing.origin))
		case lacksChanges:
			v.Log.Error("the audit topic has changes that the database lacks", "topic", v.Audit.Topic)
		default:
			return v.warnOfMissingLetters(ctx)
		}
		if err := v.placeHold(ctx, shared); err != nil {
			return err
		}
	}
}

// RestoreRevocations reads the audit topic backwards for as long as it meets changes that the database
// lacks, and reports whether there are any. Revocations cannot wait for the repair, so it makes those at once.
func (v *Verifier) RestoreRevocations(ctx context.Context) (lacksChanges bool, err error) {
	unread, passed, err := v.auditSpans(ctx)
	for n := int64(tailLength); err == nil && countOffsets(unread) > 0; n *= 4 {
		lacking := map[int32]bool{}
		err = v.readChanges(ctx, cutTails(unread, n), passed, func(partition int32, changes []change) error {
			for _, c := range changes {
				if c.missing {
					lacking[partition], lacksChanges = true, true
				}
				if c.Action != revokeKey {
					continue
				}
				if err := v.Keys.RestoreRevocation(ctx, keyOf(c.Message)); err != nil {
					return err
				}
			}
			return nil
		})
		unread = slices.DeleteFunc(unread, func(s consumer.OffsetRange) bool { return !lacking[s.Partition] })
	}
	return lacksChanges, err
}

var errStopReading = errors.New("nothing more needs to be read")

// missingFromTail returns a recently announced verdict that has no row. It reads each partition backwards until it
// meets a first announcement: a rewind announces old verdicts again, and an old backup would have those too.
func (v *Verifier) missingFromTail(ctx context.Context) (missing *verdict, err error) {
	unread, err := v.Kafka.Spans(ctx, v.DecidedTopic)
	for n := int64(tailLength); err == nil && countOffsets(unread) > 0; n *= 4 {
		reachedFirst := map[int32]bool{}
		err = v.Kafka.Read(ctx, v.DecidedTopic, cutTails(unread, n), func(records []consumer.Record) error {
			verdicts := v.verdictsIn(records)
			stored, err := v.Orders.Has(ctx, idsOf(verdicts))
			if i := slices.Index(stored, false); i >= 0 {
				missing = &verdicts[i]
				return errStopReading
			}
			for _, verdict := range verdicts {
				if verdict.origin.Timestamp.Sub(verdict.ScoredAt) < announceDelay {
					reachedFirst[verdict.origin.Partition] = true
				}
			}
			return err
		})
		unread = slices.DeleteFunc(unread, func(s consumer.OffsetRange) bool { return reachedFirst[s.Partition] })
	}
	if missing != nil {
		return missing, nil
	}
	return nil, err
}

// cutTails takes the last n offsets off each span, and returns them.
func cutTails(spans []consumer.OffsetRange, n int64) []consumer.OffsetRange {
	tails := slices.Clone(spans)
	for i := range spans {
		tails[i].From = max(spans[i].From, spans[i].To-n)
		spans[i].To = tails[i].From
	}
	return tails
}

// warnOfMissingLetters checks each partition's last stored letter. It does not hold scoring, as no verdict depends on a letter.
func (v *Verifier) warnOfMissingLetters(ctx context.Context) error {
	passed, _, err := v.Kafka.Split(ctx, v.DeadLetters.Group, v.DeadLetters.Topic)
	if err != nil {
		return err
	}
	return v.eachLetter(ctx, v.DeadLetters.Topic, cutTails(passed, 1), func(letters []topicLetter) error {
		for _, l := range letters {
			if !l.stored.Failed {
				v.Log.Error("PostgreSQL lacks a dead letter that it once had, as after a restore from an older backup; run: sluice verify --repair",
					"record", position(l.readAt))
			}
		}
		return nil
	})
}
