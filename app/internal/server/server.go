// Package server wires Sluice together. This file is the start-up, in the order
// in which it happens: New, then Run, then work. Package app is its public API.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"

	"github.com/jmoiron/sqlx"
	"golang.org/x/sync/errgroup"

	"sluice/app/api"
	"sluice/app/internal/chore"
	"sluice/app/internal/config"
	"sluice/app/internal/connect"
	"sluice/app/internal/installation"
	"sluice/app/internal/registry"
	"sluice/app/internal/restore"
	"sluice/app/internal/router"
	"sluice/app/internal/traces"
	"sluice/middleware/fault"
	"sluice/middleware/health"
)

// Server is one Sluice process. New sets every field, and none changes afterwards.
type Server struct {
	*process
	listener net.Listener
	http     *api.Server
	ready    chan struct{}
}

// New does all that needs no server to be up: it checks the configuration,
// makes the clients, registers the built-in handlers, and takes the HTTP port.
func New(cfg config.Config) (*Server, error) {
	if cfg.Dev && cfg.Listen != "" && !api.IsLoopback(cfg.Listen) {
		return nil, fmt.Errorf("with Dev no key is asked for, so Listen must be a loopback address, not %s", cfg.Listen)
	}
	p, err := newProcess(cfg)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", p.cfg.Listen)
	if err != nil {
		p.clients.Close()
		return nil, fmt.Errorf("cannot serve HTTP (choose another address with --listen): %w", err)
	}
	return &Server{process: p, listener: listener, http: newHTTPServer(p), ready: make(chan struct{})}, nil
}

// Run serves until ctx ends. The probes are served from the first moment, and the rest once work has started it.
//
// It stops in the opposite order: first HTTP, then the handlers and chores, then the publishers, tracing and the clients.
func (s *Server) Run(ctx context.Context) error {
	defer s.clients.Close()
	if err := s.registry.Seal(s.ruleSet); err != nil {
		return errors.Join(err, s.listener.Close())
	}
	stopTracing, err := traces.Start(ctx, s.cfg.Tracing, Version(), s.log)
	if err != nil {
		return errors.Join(err, s.listener.Close())
	}
	defer stopTracing()

	// workCtx outlives ctx, so that the requests which are being answered still get their verdicts.
	workCtx, stopWork := context.WithCancel(s.health.Context(context.WithoutCancel(ctx)))
	defer stopWork()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer stopWork()
		return s.http.Serve(ctx, s.listener)
	})
	group.Go(func() error { return s.work(ctx, workCtx) })
	return group.Wait()
}

// work starts all that needs the servers, and runs it until workCtx ends. The end of ctx only abandons the start.
func (s *Server) work(ctx, workCtx context.Context) error {
	starting := health.Watch(workCtx, "start", 0) // /ready lists a start that keeps failing
	ctx = starting.Context(ctx)

	// Wait for the servers.
	inst, publishers, err := s.waitForServers(ctx)
	if err != nil {
		return router.IgnoreIfStopped(ctx, err)
	}
	defer publishers.close()
	keys, err := openKeys(ctx, workCtx, s.process)
	if err != nil {
		return router.IgnoreIfStopped(ctx, err)
	}

	// Make the services, and see whether the database has been restored from an older backup.
	svc := newServices(workCtx, s.process, inst, publishers.events, forServing)
	err = connect.Await(ctx, s.log, fault.Kafka, func() error {
		if err := restore.CheckAtStart(ctx, svc.verifier, s.hold); err != nil {
			return err
		}
		return keys.Refresh(ctx) // the check may have revoked some
	})
	if err != nil {
		return router.IgnoreIfStopped(ctx, err)
	}

	// Start the handlers of this process's roles, and give each its routes.
	handlers := s.registry.LocalHandlers()
	if s.cfg.HasRole(config.RoleScore) {
		score := registry.NewHandler(s.cfg.Topics, scoringHandler(s.cfg, svc))
		handlers = append([]registry.Handler{score}, handlers...)
	}
	r := newRouter(s.process, svc, publishers)
	routes, dormant, err := r.Prepare(ctx, handlers)
	if err != nil {
		return router.IgnoreIfStopped(ctx, err)
	}
	if s.cfg.HasRole(config.RoleDeadLetters) {
		routes = append(routes, r.DeadLetterRoute())
	}

	// Run the router. Once it has subscribed, start the chores and open the API.
	defer saveOffsets(s.stores.losses, s.log)
	group, workCtx := errgroup.WithContext(workCtx)
	group.Go(func() error {
		return r.Run(workCtx, routes, func() {
			for _, c := range append(newChores(s.process, svc, handlers), dormant...) {
				group.Go(func() error {
					chore.Repeat(workCtx, c, s.log)
					return nil
				})
			}
			starting.Close()
			s.http.Open(newBackend(s.process, svc, keys, s.http))
			s.log.Info("ready", "listen", s.Addr().String(), "roles", s.registry.LocalRoles())
			close(s.ready)
		})
	})
	return group.Wait()
}

// waitForServers prepares PostgreSQL, Redis and Kafka in turn. It waits for one that is down, and fails for one that refuses.
func (s *Server) waitForServers(ctx context.Context) (inst installation.Installation, pubs publishers, err error) {
	err = connect.Await(ctx, s.log, fault.Postgres, func() (err error) {
		inst, err = installation.Prepare(ctx, s.clients.DB, s.cards, s.rulesSource, s.log)
		return err
	})
	if err != nil {
		return inst, pubs, err
	}
	readsCards := s.cfg.HasRole(config.RoleAPI) || s.cfg.HasRole(config.RoleScore)
	if readsCards && inst.HasCardKey && s.cfg.CardKey == "" {
		s.log.Warn("other processes have SLUICE_CARD_KEY and this one has none, so it takes mistyped card numbers for tokens")
	}

	err = connect.Await(ctx, s.log, fault.Redis, func() error { return s.clients.Redis.Ping(ctx).Err() })
	if err != nil {
		return inst, pubs, err
	}

	err = connect.Await(ctx, s.log, fault.Kafka, func() (err error) {
		if err := s.topics.Prepare(ctx, s.registry.Topics()); err != nil {
			return err
		}
		pubs, err = openPublishers(s.clients.Kafka, s.log)
		return err
	})
	return inst, pubs, err
}

// Addr is where HTTP is served.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Ready is closed once the start-up has finished.
func (s *Server) Ready() <-chan struct{} { return s.ready }

// Routes lists what is served over HTTP at this moment.
func (s *Server) Routes() []api.Route { return s.http.Routes() }

// Registry takes a program's own handlers and signals.
func (s *Server) Registry() *registry.Registry { return s.registry }

// DB is the pool of connections to PostgreSQL.
func (s *Server) DB() *sqlx.DB { return s.clients.DB }

// Log is the process's logger.
func (s *Server) Log() *slog.Logger { return s.log }

// Topics returns the configured names.
func (s *Server) Topics() config.Topics { return s.cfg.Topics }
