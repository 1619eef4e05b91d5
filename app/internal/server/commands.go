package server

// This file wires the commands that work without a running Sluice.

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/prometheus/client_golang/prometheus"

	"sluice/app/internal/apikey"
	"sluice/app/internal/config"
	"sluice/app/internal/connect"
	"sluice/app/internal/installation"
	"sluice/app/internal/kafka"
	"sluice/app/internal/registry"
	"sluice/app/verify"
	"sluice/middleware/fault"
	"sluice/migrations"
)

const undefinedTable = "42P01"

// Verify reconciles the servers. It waits for none of them, and changes nothing unless it is asked to repair.
func Verify(ctx context.Context, cfg config.Config, options verify.Options) (*verify.Report, error) {
	p, err := newProcess(cfg)
	if err != nil {
		return nil, err
	}
	defer p.clients.Close()

	var inst installation.Installation
	if options.Repair { // the database may be new, or older than this release
		inst, err = installation.Prepare(ctx, p.clients.DB, p.cards, p.rulesSource, p.log)
	} else {
		inst, err = installation.Read(ctx, p.clients.DB, p.cards)
	}
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.Code == undefinedTable {
		return nil, errors.New("the database in SLUICE_DATABASE_URL has no tables of Sluice's; " +
			"if it is the right one, --repair fills it from Kafka")
	}
	if err != nil {
		return nil, connect.Explain(fault.Postgres, err)
	}
	if err := p.clients.Redis.Ping(ctx).Err(); err != nil {
		return nil, connect.Explain(fault.Redis, err)
	}
	if err := p.clients.Admin.Probe(ctx, p.cfg.Names()...); err != nil {
		return nil, connect.Explain(fault.Kafka, err)
	}
	var publisher *kafka.Publisher
	if options.Repair {
		publisher, err = kafka.NewPublisher(p.clients.Kafka)
		if err != nil {
			return nil, connect.Explain(fault.Kafka, err)
		}
		defer publisher.Close()
	}

	report, err := newServices(ctx, p, inst, publisher, forVerifying).verifier.Run(ctx, options)
	if server, down := fault.OutageOf(err); down {
		err = connect.Explain(server, err)
	}
	return report, err
}

// WithKeys calls use with the API keys of a database, which may be empty. It needs no server but PostgreSQL.
func WithKeys(ctx context.Context, databaseURL string, use func(apikey.Store) error) error {
	db, err := connect.OpenPostgres(databaseURL)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := migrations.Apply(ctx, db.DB); err != nil {
		return connect.Explain(fault.Postgres, err)
	}
	return use(apikey.Store{DB: db})
}

// WithGroups calls use with the cluster's consumer groups. It needs no server but Kafka.
func WithGroups(servers config.KafkaServers, topics config.Topics, use func(kafka.Groups) error) error {
	cfg, err := connect.KafkaConfig(servers)
	if err != nil {
		return err
	}
	admin, err := kafka.NewAdmin(cfg)
	if err != nil {
		return err
	}
	defer admin.Close()
	err = use(kafka.Groups{Admin: admin, Own: topics.OwnsGroup})
	if fault.IsOutage(err) {
		return connect.Explain(fault.Kafka, err)
	}
	return err
}

// SignalNames returns the signals that setup registers. The Server that setup gets
// is only for registering: it has the default settings, no clients and no port.
func SignalNames(setup func(*Server)) []string {
	cfg, _ := config.Complete(config.Config{}) // it fails only for the lack of servers
	s := &Server{process: &process{cfg: cfg, log: cfg.Log, registry: registry.New(cfg, prometheus.NewRegistry())}}
	setup(s)
	return s.registry.Signals().Names()
}
