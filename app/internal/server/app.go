// Package server wires Sluice together. Package app is its public face.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"golang.org/x/sync/errgroup"

	"sluice/app/api"
	"sluice/handlers/scoring"
	"sluice/handlers/scoring/rules"
	"sluice/middleware/health"
)

// App is one Sluice process.
type App struct {
	cfg      Config
	log      *slog.Logger
	rules    []byte // of the file given, if any
	ruleSet  *rules.Set
	metrics  *prometheus.Registry
	listener net.Listener
	front    *api.Server
	health   *health.Monitor
	ready    chan struct{}
	held     atomic.Bool // scoring waits for a repair
	// scoresAlone is set while the scoring group has one member.
	scoresAlone atomic.Bool

	registered []registration
	signals    *scoring.Signals
	mistakes   []error // of registration
	sealed     atomic.Bool

	clients
	services
	stores
}

// New checks the configuration, takes the HTTP port and runs the setups. It
// needs no server to be up.
func New(cfg Config, setups ...Setup) (*App, error) {
	if cfg.Dev && cfg.Listen != "" && !api.IsLoopback(cfg.Listen) {
		return nil, fmt.Errorf("with Dev no key is asked for, so Listen must be a loopback address, not %s", cfg.Listen)
	}
	a, err := prepare(cfg)
	if err != nil {
		return nil, err
	}
	a.listener, err = net.Listen("tcp", a.cfg.Listen)
	if err != nil {
		a.clients.close()
		return nil, fmt.Errorf("cannot serve HTTP (choose another address with --listen): %w", err)
	}
	for _, setup := range setups {
		setup(a)
	}
	return a, nil
}

func prepare(cfg Config) (a *App, err error) {
	if err := cfg.complete(); err != nil {
		return nil, err
	}
	a = &App{cfg: cfg, log: cfg.Log, metrics: prometheus.NewRegistry(), ready: make(chan struct{})}
	a.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	a.health = health.NewMonitor(describeFailure)
	a.metrics.MustRegister(stuckCollector{a.health.Stuck})
	a.signals = scoring.NewSignals(a.metrics)
	if cfg.Rules != "" {
		a.rules, a.ruleSet, err = ReadRules(cfg.Rules)
		if err != nil {
			return nil, err
		}
	}
	a.clients, err = newClients(cfg.Servers)
	if err != nil {
		return nil, err
	}
	a.stores = a.newStores()
	a.registerBuiltIn()
	return a, nil
}

// ReadRules reads and checks a rules file. Its error names the file and each bad line.
func ReadRules(path string) ([]byte, *rules.Set, error) {
	source, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	set, err := rules.Parse(source)
	if err != nil {
		return nil, nil, fmt.Errorf("%s:\n%w", path, err)
	}
	return source, set, nil
}

// Addr is where the App serves HTTP.
func (a *App) Addr() net.Addr { return a.listener.Addr() }

// Ready is closed once Run has reached the servers and started the handlers.
func (a *App) Ready() <-chan struct{} { return a.ready }

// Run serves until ctx ends, then finishes what is in flight. It waits for a
// server that is late, and returns an error for one that refuses it.
func (a *App) Run(ctx context.Context) error {
	defer a.clients.close()
	if err := a.seal(); err != nil {
		return errors.Join(err, a.listener.Close())
	}
	stopTracing, err := a.startTracing(ctx)
	if err != nil {
		return errors.Join(err, a.listener.Close())
	}
	defer stopTracing()
	a.front = api.NewServer(api.Process{
		Dev: a.cfg.Dev, Log: a.log, Metrics: a.metrics, Probe: a.probeAll, Held: a.heldBecause, Stuck: a.health.Stuck, Limits: a.cfg.Limits,
	})
	// Workers outlive ctx, so that requests which are being answered still get their verdicts.
	working, stopWorking := context.WithCancel(a.health.Context(context.WithoutCancel(ctx)))
	defer stopWorking()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer stopWorking()
		return a.front.Serve(ctx, a.listener)
	})
	group.Go(func() error {
		defer a.services.close()
		starting := health.Watch(working, "start", 0)
		ctx := starting.Context(ctx)
		if err := a.start(ctx, working); err != nil {
			return unlessStopped(ctx, err)
		}
		return a.work(ctx, working, func() {
			starting.Close()
			a.front.Open(a.backend(a.front))
			a.log.Info("ready", "listen", a.Addr().String(), "roles", a.roles())
			close(a.ready)
		})
	})
	return group.Wait()
}

func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the error is the stop itself
	}
	return err
}

// roles lists what this process does.
func (a *App) roles() []Role {
	roles := slices.DeleteFunc([]Role{RoleAPI, RoleDeadLetters}, func(r Role) bool { return !a.cfg.has(r) })
	for _, h := range a.handlers() {
		if !slices.Contains(roles, h.role) {
			roles = append(roles, h.role)
		}
	}
	return roles
}
