//go:build unix

package main

import (
	"context"
	"fmt"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

// kind is a type of fault. Its inject function returns once the system is restored.
type kind struct {
	name string
	// weight is its share of a long campaign. Faults that stop all scoring for
	// seconds are rare, or the others would find nothing at work.
	weight  int
	targets []target
	// lasts is roughly how long the target is busy.
	lasts  time.Duration
	inject func(context.Context, *system, *fault) error
}

var (
	workers   = []target{workerOnly, both}
	apis      = []target{apiOnly}
	payers    = []target{payer}
	notifiers = []target{notifier}
)

// restoring has no inject function: runFaults does the restore, once the other faults are over.
var restoring = &kind{name: "restore PostgreSQL", weight: 1, targets: []target{everything}}

// A campaign of few faults has the first of these.
var kinds = []*kind{
	restoring,
	{"kill -9 worker", 4, workers, 2 * time.Second, killNode},
	{"SIGTERM worker", 8, workers, 4 * time.Second, stopNode},
	{"freeze worker", 2, workers, 9 * time.Second, freezeNode},
	{"join worker", 5, []target{joiner}, 7 * time.Second, joinNode},
	{"kill -9 API", 9, apis, 2 * time.Second, killNode},
	{"SIGTERM API", 6, apis, 4 * time.Second, stopNode},
	{"kill -9 payments", 4, payers, 2 * time.Second, killNode},
	{"SIGTERM payments", 2, payers, 4 * time.Second, stopNode},
	{"freeze payments", 2, payers, 9 * time.Second, freezeNode},
	{"kill -9 notifications", 4, notifiers, 2 * time.Second, killNode},
	{"SIGTERM notifications", 2, notifiers, 4 * time.Second, stopNode},
	{"freeze notifications", 2, notifiers, 9 * time.Second, freezeNode},
	{"kill -9 broker", 2, []target{kafka}, 30 * time.Second, killBroker},
	{"restart PostgreSQL", 2, []target{postgres}, 4 * time.Second, func(_ context.Context, s *system, f *fault) error {
		return f.restart(s.postgres.Stop, s.postgres.Start)
	}},
	{"crash PostgreSQL", 2, []target{postgres}, 6 * time.Second, func(_ context.Context, s *system, f *fault) error {
		return f.restart(s.postgres.Kill, s.postgres.Start)
	}},
	{"flush Redis", 3, []target{redis}, time.Second, flushRedis},
	{"restart Redis", 2, []target{redis}, 2 * time.Second, func(_ context.Context, s *system, f *fault) error {
		return f.restart(s.redis.Kill, s.redis.Start)
	}},
	{"cut API replies", 13, []target{apiLink}, cutSpan, cutLink},
	{"cut Kafka replies", 12, []target{kafkaLink}, cutSpan, cutLink},
	{"cut PostgreSQL replies", 15, []target{postgresLink}, cutSpan, cutLink},
	{"cut Redis replies", 15, []target{redisLink}, cutSpan, cutLink},
}

const (
	sessionTimeout = 6 * time.Second
	cutSpan        = time.Second
)

// fault is one planned injection.
type fault struct {
	*kind
	target target
	broker int
	// immediate injects it even if scoring has not resumed after the faults before it.
	immediate bool
	// backUp has a dump taken before it, for the next restore.
	backUp bool
	// delay is the time from its turn to the injection, and down from there to the restart.
	delay, down time.Duration

	struck, mended time.Time
	dropped        int64 // replies
}

func (f *fault) run(ctx context.Context, s *system) error {
	f.struck = time.Now()
	if err := f.inject(ctx, s, f); err != nil {
		return fmt.Errorf("%s: %w", f.name, err)
	}
	f.mended = time.Now()
	return nil
}

func (f *fault) restart(end, start func() error) error {
	if err := end(); err != nil {
		return err
	}
	time.Sleep(f.down)
	return start()
}

func killNode(ctx context.Context, s *system, f *fault) error {
	s.nodes[f.target].kill()
	time.Sleep(f.down)
	return s.nodes[f.target].start(ctx)
}

func stopNode(ctx context.Context, s *system, f *fault) error {
	s.nodes[f.target].stop()
	time.Sleep(f.down)
	return s.nodes[f.target].start(ctx)
}

// freezeNode leaves time for another worker to take the partitions over.
func freezeNode(_ context.Context, s *system, f *fault) error {
	return s.nodes[f.target].freeze(sessionTimeout + 1500*time.Millisecond + f.down)
}

func joinNode(ctx context.Context, s *system, f *fault) error {
	if err := s.nodes[f.target].start(ctx); err != nil {
		return err
	}
	time.Sleep(3*time.Second + f.down)
	s.nodes[f.target].stop()
	return nil
}

// killBroker ends only when the broker has caught up: until then, the loss of another would be the second.
func killBroker(ctx context.Context, s *system, f *fault) error {
	broker := s.kafka.Brokers[f.broker]
	if err := f.restart(broker.Kill, broker.Start); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	return s.kafka.Rebalance(ctx)
}

func flushRedis(ctx context.Context, s *system, _ *fault) error {
	options, err := goredis.ParseURL(s.redis.URL())
	if err != nil {
		return err
	}
	client := goredis.NewClient(options)
	defer client.Close()
	return client.FlushAll(ctx).Err()
}

func cutLink(_ context.Context, s *system, f *fault) error {
	for _, p := range s.links[f.target] {
		p.cut(cutSpan)
	}
	time.Sleep(cutSpan)
	for _, p := range s.links[f.target] {
		f.dropped += p.dropped.Swap(0)
	}
	return nil
}
