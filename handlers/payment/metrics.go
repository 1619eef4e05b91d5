package payment

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"sluice/handlers/order"
	"sluice/middleware/postgres"
)

func newOpenGauge(metrics prometheus.Registerer) *prometheus.GaugeVec {
	return promauto.With(metrics).NewGaugeVec(prometheus.GaugeOpts{
		Name: "sluice_payments_open",
		Help: "Charges without an outcome: pending ones are retried, held ones wait for a person.",
	}, []string{"status"})
}

// CountOpen updates the gauge of open charges, and logs a warning if any is held.
func (s *Service) CountOpen(ctx context.Context) error {
	var pending, held int
	err := s.DB.QueryRowContext(ctx, `
		SELECT (SELECT count(*) FROM payments.charges WHERE status = 'pending'),
			(SELECT count(*) FROM payments.charges WHERE status = 'held')`, postgres.Replan).Scan(&pending, &held)
	if err != nil {
		s.open.Reset() // a stale count would hide the fresh ones of other processes
		return postgres.Classify(err)
	}
	s.open.WithLabelValues(string(order.PaymentPending)).Set(float64(pending))
	s.open.WithLabelValues(string(order.PaymentHeld)).Set(float64(held))
	if held > 0 {
		s.Log.Warn("payments are held for a person; GET /payments?status=held lists them", "held", held)
	}
	return nil
}
