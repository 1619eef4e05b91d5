package server

import (
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"sluice/app/internal/kafka"
	"sluice/middleware/fault"
)

// WithGroups calls use with the cluster's consumer groups. It needs no server but Kafka.
func WithGroups(servers KafkaServers, topics Topics, use func(kafka.Groups) error) error {
	cfg, err := servers.Config()
	if err != nil {
		return err
	}
	admin, err := kafka.NewAdmin(cfg)
	if err != nil {
		return err
	}
	defer admin.Close()
	err = use(kafka.Groups{Admin: admin, Own: topics.ownsGroup})
	if fault.IsOutage(err) {
		return explain(fault.Kafka, err)
	}
	return err
}

func (a *App) groups() kafka.Groups {
	joined := a.joinedGroups()
	return kafka.Groups{Admin: a.admin, Own: func(name string) bool { return a.cfg.ownsGroup(name) || slices.Contains(joined, name) }}
}

// joinedGroups names the groups of this process's handlers.
func (a *App) joinedGroups() (names []string) {
	for _, h := range a.handlers() {
		names = append(names, h.group, h.group+replaysSuffix)
	}
	if a.cfg.has(RoleDeadLetters) {
		names = append(names, a.cfg.lettersGroup())
	}
	return names
}

// watchGroups returns a chore that reports other programs in Sluice's groups. The
// scoring group is watched by every process, as its workers may be the ones displaced.
func (a *App) watchGroups() func(context.Context) error {
	gauge := promauto.With(a.metrics).NewGaugeVec(prometheus.GaugeOpts{
		Name: "sluice_group_foreign_members", Help: "Members of one of Sluice's consumer groups that are not Sluice.",
	}, []string{"group"})
	names, groups := a.joinedGroups(), a.groups()
	if !slices.Contains(names, a.cfg.Group) {
		names = append(names, a.cfg.Group)
	}
	var reported map[string]bool
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		described, err := groups.Describe(ctx, names...)
		if err != nil {
			return err
		}
		present, counts := map[string]bool{}, map[string]float64{}
		for _, group := range described {
			if group.Name == a.cfg.Group {
				a.scoresAlone.Store(len(group.Members) == 1)
			}
			for _, m := range group.Members {
				if !m.Foreign {
					continue
				}
				counts[group.Name]++
				present[m.ID] = true
				if !reported[m.ID] {
					a.log.Error("a foreign client has joined Sluice's consumer group and takes its records; give it a group of its own, then run sluice verify",
						"group", group.Name, "client_id", m.ClientID, "host", m.Host)
				}
			}
		}
		for _, name := range names {
			gauge.WithLabelValues(name).Set(counts[name])
		}
		reported = present
		return nil
	}
}
