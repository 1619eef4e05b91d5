package server

import (
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"sluice/app/internal/config"
	"sluice/app/internal/connect"
	"sluice/app/internal/monitor"
	"sluice/app/internal/registry"
	"sluice/app/internal/restore"
	"sluice/app/internal/topics"
	"sluice/handlers/order"
	"sluice/handlers/scoring/rules"
	"sluice/middleware/fault"
	"sluice/middleware/health"
)

// process holds the parts that are made from the configuration alone, before any server is reached.
type process struct {
	cfg   config.Config
	log   *slog.Logger
	cards order.CardKey
	// The rules file of the configuration, as text and parsed. Both are nil without one.
	rulesSource []byte
	ruleSet     *rules.Set

	clients  connect.Clients
	probes   connect.Probes
	topics   topics.Manager
	stores   stores
	metrics  *prometheus.Registry
	health   *health.Monitor
	hold     *restore.Hold
	registry *registry.Registry
}

func newProcess(cfg config.Config) (*process, error) {
	cfg, err := config.Complete(cfg)
	if err != nil {
		return nil, err
	}
	var rulesSource []byte
	var ruleSet *rules.Set
	if cfg.Rules != "" {
		rulesSource, ruleSet, err = config.ReadRules(cfg.Rules)
		if err != nil {
			return nil, err
		}
	}
	clients, err := connect.NewClients(cfg.Servers)
	if err != nil {
		return nil, err
	}
	probes := clients.Probes(cfg.OrdersTopic)
	if cfg.RunsLedger() {
		probes[fault.RabbitMQ] = cfg.RabbitMQ().Probe
	}
	metrics := prometheus.NewRegistry()
	metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	p := &process{
		cfg:         cfg,
		log:         cfg.Log,
		cards:       order.CardKey(cfg.CardKey),
		rulesSource: rulesSource,
		ruleSet:     ruleSet,
		clients:     clients,
		probes:      probes,
		topics:      topics.Manager{Admin: clients.Admin, Topics: cfg.Topics, Log: cfg.Log},
		stores:      newStores(cfg, clients),
		metrics:     metrics,
		health:      monitor.NewHealth(metrics),
		hold:        &restore.Hold{},
		registry:    registry.New(cfg, metrics),
	}
	registerBuiltIn(p)
	return p, nil
}
