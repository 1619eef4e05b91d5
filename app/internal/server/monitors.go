package server

import (
	"context"
	"maps"
	"slices"

	"sluice/app/internal/config"
	"sluice/app/internal/kafka"
	"sluice/app/internal/monitor"
)

// newGroups returns the cluster's consumer groups, and knows which of them are this installation's.
func newGroups(p *process) kafka.Groups {
	local := p.registry.LocalGroups()
	return kafka.Groups{
		Admin: p.clients.Admin,
		Own:   func(name string) bool { return p.cfg.OwnsGroup(name) || slices.Contains(local, name) },
	}
}

// newPipeline watches the program's handlers of Kafka topics, whichever process runs them.
func newPipeline(p *process) *monitor.Watch {
	var handlers []monitor.Registration
	for _, h := range p.registry.Specs() {
		if h.Topic == "" {
			continue
		}
		// A demo leaves some roles out on purpose, and has no other process to take them.
		leftOut := p.cfg.Demo && !p.cfg.HasRole(h.Role)
		handlers = append(handlers, monitor.Registration{
			Name: h.Name, Role: string(h.Role), Topic: h.Topic, Emits: h.Emits, Group: h.Group, OnDemand: h.From != nil || leftOut,
		})
	}
	return monitor.NewWatch(newGroups(p), handlers, p.cfg.Group)
}

// expectsWorker returns the test of whether the installation uses a handler that nothing runs at the moment.
func expectsWorker(p *process) func(context.Context, monitor.Handler) (bool, error) {
	return func(ctx context.Context, h monitor.Handler) (bool, error) {
		if h.Consumer.Lag == 0 || p.cfg.Demo { // a demo leaves some roles out on purpose
			return false, nil
		}
		switch h.Name {
		case string(config.RoleScore), string(config.RoleDeadLetters):
			return true, nil
		case string(config.RolePayments):
			return p.stores.payments.Charging(ctx)
		case string(config.RoleNotify):
			from, err := p.stores.webhooks.From(ctx)
			return !from.IsZero(), err
		}
		return !h.OnDemand && h.Consumer.State != "", nil // a group that has never run has no state
	}
}

// newGauges reports the lag of this process's handlers, and always that
// of scoring, so that the API still tells of a backlog when no worker is left.
func newGauges(p *process) monitor.Gauges {
	var readers []monitor.Reader
	for _, h := range p.registry.Specs() {
		reported := p.cfg.HasRole(h.Role) || h.Name == string(config.RoleScore)
		if reported && h.Topic != "" {
			readers = append(readers, monitor.Reader{Group: h.Group, Topic: h.Topic, From: h.From})
		}
	}
	return monitor.Gauges{
		Metrics: p.metrics, Log: p.log, DB: p.clients.DB, Admin: p.clients.Admin, Letters: p.stores.letters,
		Servers: slices.Sorted(maps.Keys(p.probes)), Probe: p.probes.Down, Readers: readers, OrdersTopic: p.cfg.OrdersTopic,
	}
}
