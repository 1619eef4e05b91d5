package demo

import (
	"context"
	"slices"
	"time"

	"sluice/app/api"
	"sluice/app/simulator"
	"sluice/handlers/feedback"
	"sluice/handlers/order"
)

const (
	day = 24 * time.Hour
	// past is how long the shop has been open. The recent part of it is not
	// history, so that it is paid for and reviewed.
	past, recent = 42 * day, 2 * day
	// answered is how many of the latest orders get the processor's answer, which takes a request each.
	answered = 60
)

func (s *shop) tellPast(ctx context.Context) error {
	now := time.Now()
	sales, err := s.place(ctx, s.inventPast(now))
	if err != nil {
		return err
	}
	for labels := range slices.Chunk(s.labels(sales, now), feedback.MaxLabels) {
		if err := s.post(ctx, "/labels", api.LabelsRequest{Labels: labels}); err != nil {
			return err
		}
	}
	if err := s.workReviews(ctx, sales); err != nil {
		return err
	}
	for _, sold := range sales[max(0, len(sales)-answered):] {
		if err := s.answer(ctx, sold); err != nil {
			return err
		}
	}
	s.Log.Info("demo: the shop's past is in", "orders", len(sales))
	return nil
}

func (s *shop) inventPast(now time.Time) (samples []simulator.Sample) {
	opening, end := now.Add(-past), now.Add(-5*time.Minute)
	for at := opening; at.Before(end); at = at.Add(s.lull(at)) {
		kind := simulator.Ordinary
		switch luck := s.random.IntN(1000); {
		case luck < 2:
			kind = simulator.CardTesting
		case luck < 22, luck < 80 && now.Sub(at) < recent: // the latter fill the review queue
			kind = simulator.AccountTakeover
		}
		samples = append(samples, s.cast.Scene(kind, at, 8*time.Second)...)
	}
	samples = append(samples, s.cast.Scene(simulator.CardTesting, end, 8*time.Second)...)
	samples = slices.DeleteFunc(samples, func(o simulator.Sample) bool { return o.Order.CreatedAt.Before(opening) })
	for i := range samples {
		samples[i].Order.History = now.Sub(samples[i].Order.CreatedAt) > recent
	}
	slices.SortFunc(samples, oldestFirst)
	return samples
}

// lull is the time until the next visit. Nights are quiet.
func (s *shop) lull(at time.Time) time.Duration {
	mean := 6 * time.Minute
	if at.Hour() < 7 {
		mean *= 3
	}
	return time.Duration(s.random.ExpFloat64() * float64(mean))
}

// labels are chargebacks, which come days late, and the orders that went a week
// without one. Some frauds are never reported, and a few honest orders are.
func (s *shop) labels(sales []sale, now time.Time) (labels []feedback.Label) {
	for _, sold := range sales {
		luck, delay := s.random.IntN(1000), 7*day
		reported := sold.fraud() && luck < 950 || luck < 2
		if reported {
			delay = time.Duration(24+s.random.IntN(5*24)) * time.Hour
		}
		if known := sold.Order.CreatedAt.Add(delay); sold.Order.History && known.Before(now) {
			labels = append(labels, feedback.Label{ID: sold.Order.ID, Fraud: reported, KnownAt: known})
		}
	}
	return labels
}

// workReviews decides the older half of the queue.
func (s *shop) workReviews(ctx context.Context, sales []sale) error {
	queue := slices.DeleteFunc(slices.Clone(sales), func(o sale) bool { return o.verdict != order.Review || o.Order.History })
	for _, sold := range queue[:len(queue)/2] {
		review := api.ReviewRequest{Decision: "approve", By: "demo", Note: "The customer confirmed the order by phone."}
		if sold.fraud() {
			review.Decision, review.Note = "decline", "The cardholder knows nothing of this order."
		}
		if err := s.post(ctx, "/orders/"+sold.Order.ID+"/review", review); err != nil {
			return err
		}
		if err := s.post(ctx, "/orders/"+sold.Order.ID+"/label", api.LabelRequest{Fraud: sold.fraud()}); err != nil {
			return err
		}
	}
	return nil
}
