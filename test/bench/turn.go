package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"sluice/app/client"
	"sluice/app/embedded/child"
	"sluice/test/rig"
)

// turn is one run of one contender, with topics and consumer groups of its own.
type turn struct {
	*bench
	*storage
	build *build
	name  string
	// ordersTopic is the turn's own, unless it drains a shared backlog.
	ordersTopic string
	partitions  int32
	processes   []*rig.Process
	// api is a client of the process that serves HTTP.
	api client.Client
	// profilers has the pprof address of each process that --profile covers.
	profilers []string
	// done counts the orders that have been through every step, warmUps included.
	done    func(context.Context) (int, error)
	warmUps int
	// commandCPU is what its client commands have used.
	commandCPU time.Duration
	cleanup    cleanup
}

func (b *bench) newTurn(build *build) *turn {
	t := &turn{bench: b, build: build, name: b.newName(), partitions: 3}
	t.ordersTopic = t.topic("orders")
	return t
}

// newGroupTurn returns a turn whose processes stay up until the group of rows is done.
func (b *bench) newGroupTurn(build *build) *turn {
	t := b.newTurn(build)
	b.fixtures.add(t.cleanup.run)
	return t
}

func (t *turn) topic(kind string) string { return t.name + "." + kind }

// open makes the turn's topics, and empty databases unless it has been given some.
func (t *turn) open(ctx context.Context) (err error) {
	if t.storage == nil {
		t.storage, err = t.newStorage(ctx, &t.cleanup, "")
		if err != nil {
			return err
		}
	}
	var topics []string
	for _, kind := range []string{"orders", "decided", "payments", "audit", "dead-letters", "replays"} {
		topics = append(topics, t.topic(kind))
	}
	if err := t.createTopics(ctx, &t.cleanup, t.partitions, topics...); err != nil {
		return err
	}
	_, err = t.db.ExecContext(ctx, "CHECKPOINT") // so that no turn pays for the one before
	return err
}

func (t *turn) program() rig.Program {
	return t.build.With(
		"SLUICE_KAFKA_BROKERS="+strings.Join(t.kafka.Addrs(), ","), "SLUICE_DATABASE_URL="+t.databaseURL, "SLUICE_REDIS_URL="+t.redisURL,
		"SLUICE_GROUP="+t.name, "SLUICE_ORDERS_TOPIC="+t.ordersTopic, "SLUICE_DECIDED_TOPIC="+t.topic("decided"),
		"SLUICE_PAYMENTS_TOPIC="+t.topic("payments"), "SLUICE_AUDIT_TOPIC="+t.topic("audit"),
		"SLUICE_DEAD_LETTERS_TOPIC="+t.topic("dead-letters"), "SLUICE_REPLAYS_TOPIC="+t.topic("replays"))
}

// serve starts Sluice. An order is done once its verdict is published, which follows its row.
func (t *turn) serve(flags ...string) error {
	if t.Profile != "" && t.build == t.current {
		port, err := child.FreePort()
		if err != nil {
			return err
		}
		addr := child.Loopback(port)
		t.profilers = append(t.profilers, addr)
		flags = append(flags, "--pprof", addr)
	}
	t.done = func(ctx context.Context) (int, error) { return t.published(ctx, t.topic("decided")) }
	return t.start(t.program(), append([]string{"serve"}, t.withRules(flags...)...)...)
}

// withRules adds the rules that both builds share under --against, unless the arguments name their own.
func (t *turn) withRules(args ...string) []string {
	if t.sharedRules == "" || slices.Contains(args, "--rules") {
		return args
	}
	return append(args, "--rules", t.sharedRules)
}

// runBaseline starts a baseline. An order is done once it is marked in Redis, which follows its row.
func (t *turn) runBaseline(name string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	t.done = func(ctx context.Context) (int, error) {
		marks, err := t.redisDB.DBSize(ctx).Result()
		return int(marks), err
	}
	return t.start(rig.Program{Path: self}, "baseline", name, "--brokers", strings.Join(t.kafka.Addrs(), ","),
		"--database-url", t.databaseURL, "--redis-url", t.redisURL, "--topic", t.ordersTopic, "--group", t.name)
}

func (t *turn) start(program rig.Program, args ...string) error {
	process, err := program.Start(t.dir, t.newName(), args...)
	if err == nil {
		t.processes = append(t.processes, process)
		t.cleanup.add(process.Kill)
	}
	return err
}

func (t *turn) last() *rig.Process { return t.processes[len(t.processes)-1] }

// serveAPI starts Sluice, waits until it is ready, and makes a key with the role.
func (t *turn) serveAPI(ctx context.Context, role string, flags ...string) error {
	if err := t.serve(flags...); err != nil {
		return err
	}
	if err := t.last().AwaitReady(ctx); err != nil {
		return err
	}
	key, err := t.build.NewKey(t.databaseURL, role)
	t.api = client.Client{URL: t.last().URL, APIKey: key}
	return err
}

// command runs one of Sluice's client commands to its end, and returns what it printed.
func (t *turn) command(ctx context.Context, args ...string) ([]byte, error) {
	program := t.build.Program
	if t.api.URL != "" {
		program = program.With("SLUICE_URL="+t.api.URL, "SLUICE_API_KEY="+t.api.APIKey)
	}
	var out, stderr bytes.Buffer
	cmd := program.Command(args...)
	cmd.Stdout, cmd.Stderr = &out, &stderr
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })() // Wait reports it
	if err := cmd.Wait(); err != nil {
		return nil, fmt.Errorf("sluice %s: %w\n%.1000s%.1000s", args[0], err, &stderr, &out)
	}
	t.commandCPU += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return out.Bytes(), nil
}

// logs returns the end of each process's log.
func (t *turn) logs() (text string) {
	for _, process := range t.processes {
		log := process.Log()
		text += "\n" + log[max(0, len(log)-1500):]
	}
	return text
}
