package monitor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"sluice/app/internal/loss"
	"sluice/middleware/health"
)

const (
	// LossesJob names the chore of ReportLosses.
	LossesJob = "read every record"
	// maxLossesNamed keeps /ready short.
	maxLossesNamed = 6
)

// ReportLosses returns a chore that fails for as long as a loss is not acknowledged.
func ReportLosses(losses *loss.Store, metrics prometheus.Registerer) func(context.Context) error {
	gauge := promauto.With(metrics).NewGaugeVec(prometheus.GaugeOpts{
		Name: "sluice_records_lost", Help: "Records that Kafka deleted before the group read them, until the loss is acknowledged.",
	}, []string{"group", "topic"})
	var shown []loss.Loss
	return func(ctx context.Context) error {
		open, err := losses.Open(ctx)
		if err != nil {
			return err
		}
		if !slices.EqualFunc(open, shown, func(a, b loss.Loss) bool { return a.ID == b.ID }) {
			gauge.Reset()
			for _, l := range open {
				gauge.WithLabelValues(l.Group, l.Topic).Add(float64(l.Records))
			}
			shown = open
		}
		if len(open) == 0 {
			return nil
		}
		return health.Problem(describeLosses(open))
	}
}

func describeLosses(losses []loss.Loss) string {
	var total int64
	var named []string
	for _, l := range losses {
		total += l.Records
		if len(named) < maxLossesNamed {
			named = append(named, l.String())
		}
	}
	return fmt.Sprintf("%d records are lost, which sluice losses lists and acknowledges: %s", total, strings.Join(named, "; "))
}
