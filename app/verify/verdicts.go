package verify

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"sluice/handlers/order"
	"sluice/handlers/sink"
	"sluice/middleware/consumer"
)

// verdict is an order.scored event, and where it was read.
type verdict struct {
	*order.Scored
	origin consumer.Origin
}

// verdictsIn leaves out other types of event, and what other programs wrote. An event
// from an earlier release may hold a card number that its row no longer does.
func (v *Verifier) verdictsIn(records []consumer.Record) (verdicts []verdict) {
	for _, r := range records {
		var e order.Event
		if json.Unmarshal(r.Payload, &e) == nil && e.Type == order.EventScored && e.Order != nil && e.ID == e.Order.Announce().ID {
			v.Cards.ProtectScored(e.Order)
			verdicts = append(verdicts, verdict{e.Order, r.Origin})
		}
	}
	return verdicts
}

func idsOf(verdicts []verdict) []string {
	ids := make([]string, len(verdicts))
	for i, v := range verdicts {
		ids[i] = v.ID
	}
	return ids
}

// asScored is a row as it was announced, whatever its status has since become.
func asScored(row *sink.Row) *order.Scored {
	return row.Announce().Order
}

// timestampSkew allows for records that are not quite in the order of their timestamps.
const timestampSkew = time.Minute

// checkVerdicts compares each announced verdict with its row. None can be in flight, as a verdict is stored before it is announced.
func (r *run) checkVerdicts(ctx context.Context) (err error) {
	r.decided, err = r.Kafka.Spans(ctx, r.DecidedTopic)
	if err != nil {
		return err
	}
	// A partition that has deleted records is complete only from its oldest record on.
	oldest := map[int32]time.Time{}
	for _, span := range r.decided {
		if span.From > 0 {
			oldest[span.Partition] = time.Now()
		}
	}
	err = r.Kafka.Read(ctx, r.DecidedTopic, r.decided, func(records []consumer.Record) error {
		for _, record := range records {
			at, dropped := oldest[record.Partition]
			if dropped && record.Timestamp.Before(at) {
				oldest[record.Partition] = record.Timestamp
			}
		}
		if err := r.compareVerdicts(ctx, r.verdictsIn(records)); err != nil {
			return err
		}
		return r.compareReviews(ctx, records)
	})
	r.retainedSince = time.Now().Add(-r.Retention)
	for _, at := range oldest {
		at = at.Add(timestampSkew)
		if at.After(r.retainedSince) {
			r.retainedSince = at
		}
	}
	return err
}

func (r *run) compareVerdicts(ctx context.Context, verdicts []verdict) error {
	r.Checked.Verdicts += int64(len(verdicts))
	ids := idsOf(verdicts)
	if err := r.scratch.exec(ctx, `INSERT INTO verify_announced SELECT unnest($1::text[])`, ids); err != nil {
		return err
	}
	rows, err := r.Orders.FindAll(ctx, ids)
	if err != nil {
		return err
	}
	var missing []verdict
	for i, v := range verdicts {
		if rows[i] == nil {
			missing = append(missing, v)
		}
	}
	if len(missing) > 0 {
		if err := r.missingRows(ctx, missing); err != nil {
			return err
		}
		rows, err = r.Orders.FindAll(ctx, ids)
		if err != nil {
			return err
		}
	}
	var announced, stored []byte
	for i, v := range verdicts {
		if rows[i] == nil {
			continue
		}
		if rows[i].Erased() {
			v.Scored = v.Erase()
		}
		announced, stored = v.AppendJSON(announced[:0]), asScored(rows[i]).AppendJSON(stored[:0])
		if !bytes.Equal(announced, stored) {
			r.addUnrepairable(WrongVerdict, v.ID, "%s announces %s; the row differs, and has %s",
				position(v.origin), summary(v.Scored), summary(&rows[i].Scored))
		}
	}
	return nil
}

func summary(s *order.Scored) string {
	return fmt.Sprintf("%s with score %d at %s", s.Verdict, s.Score, s.ScoredAt.Format(time.RFC3339Nano))
}

// missingRows reports verdicts without a row, and restores them in a repair. Of several for one order, it takes the first.
func (r *run) missingRows(ctx context.Context, missing []verdict) error {
	keys := make([]string, len(missing))
	for i, v := range missing {
		keys[i] = orderKey(v.ID)
	}
	fresh, err := r.scratch.explain(ctx, keys)
	if err != nil {
		return err
	}
	var firsts []verdict
	for i, v := range missing {
		if fresh[keys[i]] {
			delete(fresh, keys[i])
			firsts = append(firsts, v)
			r.addRepairable(MissingRow, v.ID, "%s announces it as %s, and there is no row", position(v.origin), v.Verdict)
		}
	}
	if !r.Repair {
		return nil
	}
	return r.restore(ctx, firsts)
}
