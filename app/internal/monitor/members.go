package monitor

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"sluice/app/internal/kafka"
)

// Members watches who is in Sluice's consumer groups, and reports the clients of other programs.
type Members struct {
	groups  kafka.Groups
	names   []string
	scoring string
	log     *slog.Logger
	foreign *prometheus.GaugeVec

	logged         map[string]bool // the foreign members of the last check, by id
	severalScorers atomic.Bool
}

// NewMembers watches the named groups, and always the scoring group: its workers may be the ones displaced.
func NewMembers(groups kafka.Groups, names []string, scoring string, metrics prometheus.Registerer, log *slog.Logger) *Members {
	if !slices.Contains(names, scoring) {
		names = append(slices.Clone(names), scoring)
	}
	foreign := promauto.With(metrics).NewGaugeVec(prometheus.GaugeOpts{
		Name: "sluice_group_foreign_members", Help: "Members of one of Sluice's consumer groups that are not Sluice.",
	}, []string{"group"})
	return &Members{groups: groups, names: names, scoring: scoring, log: log, foreign: foreign}
}

// SeveralScorers reports whether the scoring group had more than one member at the last check.
func (m *Members) SeveralScorers() bool { return m.severalScorers.Load() }

// Check is a chore. It counts the foreign members, and logs each of them once.
func (m *Members) Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	described, err := m.groups.Describe(ctx, m.names...)
	if err != nil {
		return err
	}
	present, counts := map[string]bool{}, map[string]float64{}
	for _, group := range described {
		if group.Name == m.scoring {
			m.severalScorers.Store(len(group.Members) > 1)
		}
		for _, member := range group.Members {
			if !member.Foreign {
				continue
			}
			counts[group.Name]++
			present[member.ID] = true
			if !m.logged[member.ID] {
				m.log.Error("a foreign client has joined Sluice's consumer group and takes its records; "+
					"give it a group of its own, then run sluice verify",
					"group", group.Name, "client_id", member.ClientID, "host", member.Host)
			}
		}
	}
	for _, name := range m.names {
		m.foreign.WithLabelValues(name).Set(counts[name])
	}
	m.logged = present
	return nil
}
