package server

import (
	"context"
	"log/slog"
	"time"

	"sluice/app/internal/config"
	"sluice/app/internal/connect"
	"sluice/app/internal/kafka"
	"sluice/app/internal/loss"
	"sluice/app/internal/monitor"
	"sluice/app/internal/registry"
	"sluice/handlers/order"
	"sluice/handlers/payment"
	"sluice/handlers/sink"
	"sluice/middleware/consumer"
	"sluice/middleware/fault"
)

const (
	lossPause   = 2 * time.Second
	lossTimeout = 15 * time.Second
)

// lossChores find, report and act on the records that Kafka deleted before their group had read them.
func lossChores(p *process) []consumer.Chore {
	losses := p.stores.losses
	check := func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, lossTimeout)
		defer cancel()
		return losses.Check(ctx)
	}
	holdPayments := func(ctx context.Context) error {
		return losses.Recover(ctx, p.cfg.GroupOf(config.RolePayments), func(ctx context.Context) error {
			return p.stores.payments.HoldLost(ctx, newVerdicts(p))
		})
	}
	return []consumer.Chore{
		{Name: "look for deleted records", Pause: lossPause, Do: check},
		{Name: monitor.LossesJob, Pause: time.Second, Do: monitor.ReportLosses(losses, p.metrics)},
		{Name: "hold payments whose verdict was lost", Pause: lossPause, Patience: time.Hour, Do: p.hold.Skip(holdPayments)},
	}
}

// pauseLosses notes that a dormant handler does not need the records that Kafka deletes meanwhile.
func pauseLosses(ctx context.Context, p *process, h registry.Spec) error {
	needed := func(context.Context) (bool, error) { return false, nil }
	if h.Group == p.cfg.GroupOf(config.RolePayments) {
		if p.cfg.Payment.Provider != payment.None {
			return nil // another process may have the provider
		}
		needed = func(ctx context.Context) (bool, error) {
			uncharged, err := p.stores.payments.Uncharged(ctx, newVerdicts(p))
			return len(uncharged) > 0, err
		}
	}
	return connect.Await(ctx, p.log, fault.Postgres, func() error { return p.stores.losses.Pause(ctx, h.Groups(), needed) })
}

// saveOffsets stores how far the groups have read, once this process has left them.
// Should their offsets in Kafka then expire, a loss is still counted exactly.
func saveOffsets(losses *loss.Store, log *slog.Logger) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	if err := losses.Check(ctx); err != nil {
		log.Warn("saving the groups' offsets failed", "error", err)
	}
}

// verdicts implements payment.Verdicts.
type verdicts struct {
	orders       *sink.Store
	admin        *kafka.Admin
	group, topic string
}

func newVerdicts(p *process) verdicts {
	return verdicts{orders: p.stores.orders, admin: p.clients.Admin, group: p.cfg.GroupOf(config.RolePayments), topic: p.cfg.DecidedTopic}
}

func (v verdicts) EachConfirmed(ctx context.Context, visit func(map[string]time.Time) error) error {
	return v.orders.EachConfirmed(ctx, visit)
}

func (v verdicts) EachUnread(ctx context.Context, visit func([]consumer.Record) error) error {
	_, ahead, err := v.admin.Split(ctx, v.group, v.topic)
	if err != nil {
		return err
	}
	return v.admin.Read(ctx, v.topic, ahead, visit)
}

func (v verdicts) Stored(ctx context.Context, ids []string) (orders []*order.Scored, err error) {
	rows, err := v.orders.FindAll(ctx, ids)
	for _, row := range rows {
		if row != nil && !row.Erased() {
			orders = append(orders, &row.Scored)
		}
	}
	return orders, err
}
