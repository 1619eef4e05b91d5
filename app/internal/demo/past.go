package demo

import (
	"context"
	"slices"
	"time"

	"sluice/app/api"
	"sluice/app/simulator"
	"sluice/handlers/feedback"
)

const (
	day = 24 * time.Hour
	// past is how long the shop has been open.
	past = 42 * day
)

// tellPast sends history alone. An old order that was sent as a live one would count its age as its time to verdict.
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
		case luck < 22:
			kind = simulator.AccountTakeover
		}
		samples = append(samples, s.cast.Scene(kind, at, 8*time.Second)...)
	}
	samples = slices.DeleteFunc(samples, func(o simulator.Sample) bool { return o.Order.CreatedAt.Before(opening) })
	for i := range samples {
		samples[i].Order.History = true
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
		if known := sold.Order.CreatedAt.Add(delay); known.Before(now) {
			labels = append(labels, feedback.Label{ID: sold.Order.ID, Fraud: reported, KnownAt: known})
		}
	}
	return labels
}
