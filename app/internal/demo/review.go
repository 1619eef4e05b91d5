package demo

import (
	"context"
	"slices"
	"time"

	"sluice/app/api"
	"sluice/app/simulator"
	"sluice/handlers/order"
)

// thieves is the number of account takeovers at the start. Most of them end in review.
const thieves = 20

// fillReviewQueue gives the user orders to review from the start, and a few that are already decided.
func (s *shop) fillReviewQueue(ctx context.Context) error {
	var samples []simulator.Sample
	now := time.Now()
	for range thieves {
		samples = append(samples, s.generator.Scene(simulator.AccountTakeover, now, 0)...)
	}
	slices.SortFunc(samples, oldestFirst)
	sales, err := s.sell(ctx, samples)
	if err != nil {
		return err
	}
	queue := slices.DeleteFunc(sales, func(o sale) bool { return o.verdict != order.Review || o.Order.History })
	for _, sold := range queue[:len(queue)/3] {
		if err := s.declineAsFraud(ctx, sold.Order.ID); err != nil {
			return err
		}
	}
	return nil
}

// declineAsFraud declines an order in review and labels it a fraud, as an analyst would.
func (s *shop) declineAsFraud(ctx context.Context, id string) error {
	review := api.ReviewRequest{Decision: "decline", By: "demo", Note: "The cardholder knows nothing of this order."}
	if err := s.post(ctx, "/orders/"+id+"/review", review); err != nil {
		return err
	}
	return s.post(ctx, "/orders/"+id+"/label", api.LabelRequest{Fraud: true})
}
