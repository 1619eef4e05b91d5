package server

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"sluice/app/internal/loss"
	"sluice/app/verify"
	"sluice/handlers/order"
	"sluice/handlers/payment"
	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/middleware/health"
)

const (
	lossPause   = 2 * time.Second
	lossTimeout = 15 * time.Second
	// reportsLosses names the chore that is stuck while a loss is not acknowledged.
	reportsLosses = "read every record"
	// maxLossesNamed keeps /ready short.
	maxLossesNamed = 6
)

func (a *App) paymentsGroup() string { return a.cfg.Group + "." + string(RolePayments) }

// watchLosses has every process look out for the routes' groups. The scoring group is always
// among them, as orders are accepted before any worker has run.
func (a *App) watchLosses(ctx context.Context, routes []route) error {
	reads := map[string]string{a.cfg.Group: a.cfg.OrdersTopic}
	for _, r := range routes {
		reads[r.group] = r.Topic
	}
	return a.await(ctx, fault.Kafka, func() error { return a.losses.Watch(ctx, reads) })
}

// pauseLosses says that a dormant handler has no use for what Kafka deletes meanwhile.
func (a *App) pauseLosses(ctx context.Context, h registration) error {
	needed := func(context.Context) (bool, error) { return false, nil }
	if h.group == a.paymentsGroup() {
		if a.cfg.Payment.Provider != payment.None {
			return nil // another process may have the provider
		}
		needed = func(ctx context.Context) (bool, error) {
			uncharged, err := a.payments.Uncharged(ctx, verdicts{a})
			return len(uncharged) > 0, err
		}
	}
	return a.await(ctx, fault.Postgres, func() error { return a.losses.Pause(ctx, []string{h.group, h.group + replaysSuffix}, needed) })
}

func (a *App) lossChores() []Chore {
	return []Chore{
		{Name: "look for deleted records", Pause: lossPause, Do: func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, lossTimeout)
			defer cancel()
			return a.losses.Check(ctx)
		}},
		{Name: reportsLosses, Pause: time.Second, Do: a.reportLosses()},
		{Name: "hold payments whose verdict was lost", Pause: lossPause, Patience: time.Hour, Do: a.unlessHeld(func(ctx context.Context) error {
			return a.losses.Recover(ctx, a.paymentsGroup(), func(ctx context.Context) error {
				return a.payments.HoldLost(ctx, verdicts{a})
			})
		})},
	}
}

// saveOffsets is for a process that has left its groups. Should their offsets then expire, a loss is still counted exactly.
func (a *App) saveOffsets() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if err := a.losses.Check(ctx); err != nil {
		a.log.Warn("saving the groups' offsets failed", "error", err)
	}
}

// reportLosses returns a chore that fails for as long as a loss is not acknowledged.
func (a *App) reportLosses() func(context.Context) error {
	gauge := promauto.With(a.metrics).NewGaugeVec(prometheus.GaugeOpts{
		Name: "sluice_records_lost", Help: "Records that Kafka deleted before the group read them, until the loss is acknowledged.",
	}, []string{"group", "topic"})
	var shown []loss.Loss
	return func(ctx context.Context) error {
		open, err := a.losses.Open(ctx)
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

// exceptLosses is for verify, which looks for losses itself, and so sees an acknowledgement at once.
func exceptLosses(jobs verify.StuckJobs) verify.StuckJobs {
	return func(ctx context.Context, repair bool) ([]health.Stuck, error) {
		stuck, err := jobs(ctx, repair)
		return slices.DeleteFunc(stuck, func(s health.Stuck) bool { return s.Job == reportsLosses }), err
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

// verdicts implements payment.Verdicts.
type verdicts struct{ app *App }

func (v verdicts) EachConfirmed(ctx context.Context, visit func(map[string]time.Time) error) error {
	return v.app.orders.EachConfirmed(ctx, visit)
}

func (v verdicts) EachUnread(ctx context.Context, visit func([]consumer.Record) error) error {
	a := v.app
	_, ahead, err := a.admin.Split(ctx, a.paymentsGroup(), a.cfg.DecidedTopic)
	if err != nil {
		return err
	}
	return a.admin.Read(ctx, a.cfg.DecidedTopic, ahead, visit)
}

func (v verdicts) Stored(ctx context.Context, ids []string) (orders []*order.Scored, err error) {
	rows, err := v.app.orders.FindAll(ctx, ids)
	for _, row := range rows {
		if row != nil && !row.Erased() {
			orders = append(orders, &row.Scored)
		}
	}
	return orders, err
}
