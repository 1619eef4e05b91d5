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
	// historyLength is how far back the shop's orders go.
	historyLength = 42 * day
)

// sendHistory sends the past orders and their labels. They are marked as history,
// since a live order's age would count as its time to verdict.
func (s *shop) sendHistory(ctx context.Context) error {
	now := time.Now()
	sales, err := s.place(ctx, s.generateHistory(now))
	if err != nil {
		return err
	}
	for labels := range slices.Chunk(s.labels(sales, now), feedback.MaxLabels) {
		if err := s.post(ctx, "/labels", api.LabelsRequest{Labels: labels}); err != nil {
			return err
		}
	}
	s.Log.Info("demo: sent the shop's history", "orders", len(sales))
	return nil
}

func (s *shop) generateHistory(now time.Time) (samples []simulator.Sample) {
	opening, end := now.Add(-historyLength), now.Add(-5*time.Minute)
	for at := opening; at.Before(end); at = at.Add(s.timeToNextVisit(at)) {
		kind := simulator.Ordinary
		switch roll := s.random.IntN(1000); {
		case roll < 2:
			kind = simulator.CardTesting
		case roll < 22:
			kind = simulator.AccountTakeover
		}
		samples = append(samples, s.generator.Scene(kind, at, 8*time.Second)...)
	}
	samples = slices.DeleteFunc(samples, func(o simulator.Sample) bool { return o.Order.CreatedAt.Before(opening) })
	for i := range samples {
		samples[i].Order.History = true
	}
	slices.SortFunc(samples, oldestFirst)
	return samples
}

// timeToNextVisit is random, and longer at night.
func (s *shop) timeToNextVisit(at time.Time) time.Duration {
	mean := 6 * time.Minute
	if at.Hour() < 7 {
		mean *= 3
	}
	return time.Duration(s.random.ExpFloat64() * float64(mean))
}

// labels returns a fraud label for each chargeback, which comes days late, and a genuine label for each
// order that went a week without one. Some frauds are never reported, and a few honest orders are.
func (s *shop) labels(sales []sale, now time.Time) (labels []feedback.Label) {
	for _, sold := range sales {
		roll, delay := s.random.IntN(1000), 7*day
		reported := sold.fraud() && roll < 950 || roll < 2
		if reported {
			delay = time.Duration(24+s.random.IntN(5*24)) * time.Hour
		}
		if known := sold.Order.CreatedAt.Add(delay); known.Before(now) {
			labels = append(labels, feedback.Label{ID: sold.Order.ID, Fraud: reported, KnownAt: known})
		}
	}
	return labels
}
