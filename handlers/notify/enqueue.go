package notify

import (
	"context"
	"time"

	"sluice/handlers/order"
	"sluice/middleware/consumer"
	"sluice/middleware/postgres"
	"sluice/middleware/tracing"
)

// enqueueSQL stores the events that are new, queues their deliveries, and returns their ids.
// An event that no endpoint wants is stored only if it is a payment, to be logged once.
const enqueueSQL = `
	WITH given AS (
		SELECT id COLLATE "C" AS id, type, order_id, at, body, trace, ARRAY(
			SELECT e.id FROM notify.endpoints e WHERE removed_at IS NULL AND created_at <= at AND (types = '[]' OR types ? type)
		) AS endpoints
		FROM unnest($1::text[], $2::text[], $3::text[], $4::timestamptz[], $5::bytea[], $6::text[]) AS g (id, type, order_id, at, body, trace)
	), added AS (
		INSERT INTO notify.events (id, at, trace, body)
		SELECT id, at, trace, CASE WHEN endpoints <> '{}' THEN body END FROM given WHERE endpoints <> '{}' OR type LIKE 'payment.%'
		ORDER BY id ON CONFLICT DO NOTHING RETURNING id
	), queued AS (
		INSERT INTO notify.deliveries (endpoint_id, event_id, event_at, type, order_id, next_at)
		SELECT unnest(endpoints), id, at, type, order_id, now() FROM given WHERE id IN (SELECT id FROM added)
	)
	SELECT id FROM added`

// HandleBatch queues a webhook for each new verdict or payment, and logs a confirmation of each new payment.
func (s *Service) HandleBatch(ctx context.Context, events []*order.PartialEvent) error {
	var ids, types, orderIDs, traces []string
	var times []time.Time
	var bodies [][]byte
	byID := make(map[string]*order.PartialEvent, len(events))
	for i, e := range events {
		if !e.Live() || time.Since(e.At) > maxEventAge || byID[e.ID] != nil {
			continue
		}
		byID[e.ID] = e
		ids = append(ids, e.ID)
		types = append(types, e.Type)
		orderIDs = append(orderIDs, e.Order.ID)
		times = append(times, e.At)
		bodies = append(bodies, e.JSON)
		traces = append(traces, tracing.Parent(consumer.ValueContext(ctx, i)))
	}
	if len(ids) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, postgres.BatchTimeout)
	defer cancel()
	var added []string
	err := s.DB.SelectContext(ctx, &added, enqueueSQL, postgres.Replan, ids, types, orderIDs, times, bodies, traces)
	if err != nil {
		return postgres.Classify(err)
	}
	s.wakeSenders()
	for _, id := range added {
		s.logPayment(byID[id])
	}
	return nil
}

func (s *Service) logPayment(e *order.PartialEvent) {
	if p := e.Payment; p != nil {
		s.Log.Info("confirmation: payment "+string(p.Status),
			"order", e.Order.ID, "amount", p.Amount.String(), "currency", p.Currency, "provider", p.Provider)
	}
}
