package api

import (
	"context"

	"sluice/app/internal/apikey"
	"sluice/handlers/order"
)

// OrderVerdict is what an ingest key reads of an order by its id. Ids can be guessed, so it holds
// nothing of the shopper, and no reasons or features, which are made from that.
type OrderVerdict struct {
	ID      string       `json:"id"`
	Verdict order.Status `json:"verdict"`
	Status  order.Status `json:"status"`
	Score   int64        `json:"score"`
	OrderFeedback
}

func (r *router) mayReadPersonalData(ctx context.Context) bool {
	return r.caller(ctx).Role.Covers(apikey.Analyst)
}

// visibleOrder returns what the caller may read of an order by its id.
func (r *router) visibleOrder(ctx context.Context, o OrderView) any {
	if r.mayReadPersonalData(ctx) {
		return o
	}
	return OrderVerdict{o.ID, o.Verdict, o.Status, o.Score, o.OrderFeedback}
}

// visibleRepeat returns what the caller may read of an order whose whole content it has sent: all but an analyst's name and note.
func (r *router) visibleRepeat(ctx context.Context, o order.Scored) *order.Scored {
	if o.Review != nil && !r.mayReadPersonalData(ctx) {
		o.Review = &order.Reviewed{Decision: o.Review.Decision, At: o.Review.At}
	}
	return &o
}

// visibleLetter hides a dead letter's error from an ingest key, since it may quote the order.
func (r *router) visibleLetter(ctx context.Context, letter *DeadLetterRef) *DeadLetterRef {
	if letter == nil || r.mayReadPersonalData(ctx) {
		return letter
	}
	return &DeadLetterRef{ID: letter.ID, State: letter.State, Error: "reading the cause needs the role analyst"}
}
