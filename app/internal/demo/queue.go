package demo

import (
	"context"
	"slices"
	"time"

	"sluice/app/api"
	"sluice/app/simulator"
	"sluice/handlers/order"
)

// thieves open the day. Most of them end in review.
const thieves = 20

// fillQueue gives the visitor orders to review from the start, and a few that were decided.
func (s *shop) fillQueue(ctx context.Context) error {
	var samples []simulator.Sample
	now := time.Now()
	for range thieves {
		samples = append(samples, s.cast.Scene(simulator.AccountTakeover, now, 0)...)
	}
	slices.SortFunc(samples, oldestFirst)
	sales, err := s.sell(ctx, samples)
	if err != nil {
		return err
	}
	queue := slices.DeleteFunc(sales, func(o sale) bool { return o.verdict != order.Review || o.Order.History })
	for _, sold := range queue[:len(queue)/3] {
		if err := s.uncover(ctx, sold.Order.ID); err != nil {
			return err
		}
	}
	return nil
}

// uncover plays the analyst who finds that an order is a thief's.
func (s *shop) uncover(ctx context.Context, id string) error {
	review := api.ReviewRequest{Decision: "decline", By: "demo", Note: "The cardholder knows nothing of this order."}
	if err := s.post(ctx, "/orders/"+id+"/review", review); err != nil {
		return err
	}
	return s.post(ctx, "/orders/"+id+"/label", api.LabelRequest{Fraud: true})
}
