package verify

import (
	"context"

	"github.com/ThreeDotsLabs/watermill/message"

	"sluice/handlers/ingest"
	"sluice/middleware/consumer"
)

const pageSize = 1000

// checkAnnounced checks that each row has a verdict on the topic. A row without one is a suspect.
// A suspect is in flight if its record is not committed yet. Otherwise its verdict must have been
// announced by now, so the end of the topic is read again, after the uncommitted records.
func (r *run) checkAnnounced(ctx context.Context) error {
	if err := r.scratch.exec(ctx, `ANALYZE verify_announced`); err != nil {
		return err
	}
	err := r.scratch.exec(ctx, `
		INSERT INTO verify_suspects SELECT id FROM orders o
		WHERE scored_at > $1 AND NOT EXISTS (SELECT FROM verify_announced a WHERE a.id = o.id)`, r.retainedSince)
	if err != nil {
		return err
	}
	first, err := r.suspects(ctx, "")
	if err != nil || len(first) == 0 {
		return err
	}
	if err := r.clearInFlight(ctx, r.Incoming, ingest.IDOf); err != nil {
		return err
	}
	idOfReplay := func(replay consumer.Record) string { return ingest.IDOf(consumer.ReadDeadLetter(replay).Record) }
	if err := r.clearInFlight(ctx, r.Replays, idOfReplay); err != nil {
		return err
	}
	if err := r.clearAnnouncedSince(ctx); err != nil {
		return err
	}
	for after := ""; ; {
		ids, err := r.suspects(ctx, after)
		if err != nil || len(ids) == 0 {
			return err
		}
		if err := r.reportUnannounced(ctx, ids); err != nil {
			return err
		}
		after = ids[len(ids)-1]
	}
}

func (r *run) suspects(ctx context.Context, after string) ([]string, error) {
	return r.scratch.texts(ctx, `SELECT id FROM verify_suspects WHERE id > $1 ORDER BY id LIMIT $2`, after, pageSize)
}

func (r *run) clearSuspects(ctx context.Context, ids []string) error {
	_, err := r.scratch.set(ctx, `DELETE FROM verify_suspects WHERE id = ANY($1) RETURNING id`, ids)
	return err
}

func (r *run) clearInFlight(ctx context.Context, sub Subscription, idOf func(consumer.Record) string) error {
	_, ahead, err := r.Kafka.Split(ctx, sub.Group, sub.Topic)
	if err != nil {
		return err
	}
	return r.Kafka.Read(ctx, sub.Topic, ahead, func(records []consumer.Record) error {
		ids := make([]string, len(records))
		for i, record := range records {
			ids[i] = idOf(record)
		}
		return r.clearSuspects(ctx, ids)
	})
}

func (r *run) clearAnnouncedSince(ctx context.Context) error {
	spans, err := r.Kafka.Spans(ctx, r.DecidedTopic)
	if err != nil {
		return err
	}
	for i := range min(len(spans), len(r.decided)) {
		spans[i].From = max(spans[i].From, r.decided[i].To)
	}
	return r.Kafka.Read(ctx, r.DecidedTopic, spans, func(records []consumer.Record) error {
		return r.clearSuspects(ctx, idsOf(r.verdictsIn(records)))
	})
}

func (r *run) reportUnannounced(ctx context.Context, ids []string) error {
	rows, err := r.Orders.FindAll(ctx, ids)
	if err != nil {
		return err
	}
	var events []*message.Message
	for _, row := range rows {
		if row == nil || row.Erased() {
			continue
		}
		r.addRepairable(Unannounced, row.ID, "it is stored as %s, and %s does not say so", summary(&row.Scored), r.DecidedTopic)
		event := asScored(row).Announce()
		events = append(events, consumer.NewMessage(ctx, row.Customer, event.AppendJSON(nil)))
	}
	if !r.Repair {
		return nil
	}
	return r.Publisher.Publish(r.DecidedTopic, events...)
}
