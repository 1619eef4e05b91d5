package verify

import (
	"context"

	"github.com/go-json-experiment/json"

	"sluice/handlers/order"
	"sluice/middleware/consumer"
)

// compareReviews checks that each announced review is stored. It runs after compareVerdicts, which restores the rows.
func (r *run) compareReviews(ctx context.Context, records []consumer.Record) error {
	var reviews []verdict
	for _, record := range records {
		var e order.Event
		if json.Unmarshal(record.Payload, &e) == nil && e.Type == order.EventReviewed && e.Order != nil && e.Order.Review != nil {
			r.Cards.ProtectScored(e.Order)
			reviews = append(reviews, verdict{e.Order, record.Origin})
		}
	}
	rows, err := r.Orders.FindAll(ctx, idsOf(reviews))
	if err != nil {
		return err
	}
	erased, err := r.erasedAmong(ctx, reviews)
	if err != nil {
		return err
	}
	for i, v := range reviews {
		if rows[i] == nil || rows[i].Review != nil {
			continue
		}
		r.addRepairable(MissingReview, v.ID, "%s announces a review that made it %s, and the row has none", position(v.origin), v.Status)
		if erased[v.ID] {
			v.Scored = v.Erase()
		}
		if r.Repair {
			if err := r.Epochs.Feedback.RestoreReview(ctx, v.ID, *v.Review); err != nil {
				return err
			}
		}
	}
	return nil
}
