package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/jmoiron/sqlx"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"sluice/test/servers"
)

// bench holds the builds and the servers that all contenders share.
type bench struct {
	options
	dir string
	// current is the working tree's build. other is that of --against, or nil.
	current, other *build
	// sharedRules is the file with the other build's built-in rules. It is empty without --against.
	sharedRules string

	kafka    *servers.KafkaCluster
	postgres *servers.PostgresServer
	redis    *servers.RedisServer
	producer *kgo.Client
	admin    *kadm.Client
	cluster  *sqlx.DB // creates and drops databases
	// freeRedisDBs has the numbers of Redis's databases that are not in use.
	freeRedisDBs chan int
	// templatePrefix starts the names of this build's large databases. It changes with the migrations.
	templatePrefix string
	serial         int

	// made has the fixtures, which last for one group of rows.
	made              map[string]any
	fixtures, servers cleanup
}

// cleanup is a list of functions that run in reverse order, like deferred calls.
type cleanup []func() error

func (c *cleanup) add(undo func() error) { *c = append(*c, undo) }

func (c *cleanup) run() (err error) {
	for _, undo := range slices.Backward(*c) {
		err = errors.Join(err, undo())
	}
	*c = nil
	return err
}

// fixture returns the value of that name, and calls create only the first time. Both builds share it.
func fixture[T any](b *bench, name string, create func() (T, error)) (T, error) {
	if made, ok := b.made[name]; ok {
		return made.(T), nil
	}
	made, err := create()
	if err == nil {
		b.made[name] = made
	}
	return made, err
}

// buildFixture is a fixture that each build has for itself, such as a database that it has migrated.
func buildFixture[T any](t *turn, name string, create func() (T, error)) (T, error) {
	return fixture(t.bench, name+"@"+t.build.commit, create)
}

func (b *bench) dropFixtures() error {
	clear(b.made)
	return b.fixtures.run()
}

// newBench builds Sluice and starts the servers. The caller must run b.servers even after an error.
func newBench(ctx context.Context, o options) (b *bench, err error) {
	b = &bench{options: o, made: map[string]any{}}
	b.dir, err = os.MkdirTemp("", "sluice-bench-")
	if err != nil {
		return b, err
	}
	b.servers.add(func() error { return os.RemoveAll(b.dir) })
	setup, setupCtx := errgroup.WithContext(ctx)
	setup.Go(func() error { return b.buildAll(setupCtx) })
	setup.Go(func() error { return b.startServers(setupCtx) })
	if err := setup.Wait(); err != nil {
		return b, err
	}
	b.servers.add(b.dropFixtures)
	if err := b.prepareOther(ctx); err != nil {
		return b, err
	}
	return b, b.dropLeftovers(ctx)
}

func (b *bench) startServers(ctx context.Context) error {
	for _, start := range []func() error{b.startKafka, b.startPostgres, b.startRedis} {
		if err := start(); err != nil {
			return err
		}
	}
	if b.Embedded || b.Prepare {
		return nil
	}
	return b.warmBroker(ctx)
}

func (b *bench) startKafka() (err error) {
	var broker servers.KafkaOptions
	if !b.Embedded {
		broker = servers.KafkaOptions{Real: true, JVMFlags: []string{"-XX:TieredStopAtLevel=4"}}
	}
	b.kafka, err = servers.StartKafka(filepath.Join(b.dir, "kafka"), broker)
	if err != nil {
		return err
	}
	b.servers.add(b.kafka.Kill)
	// Uncompressed, as Sluice's own API writes them.
	b.producer, err = kgo.NewClient(kgo.SeedBrokers(b.kafka.Addrs()...), kgo.ProducerBatchCompression(kgo.NoCompression()))
	b.admin = kadm.NewClient(b.producer)
	return err
}

// dataDir is the folder that holds PostgreSQL's data folder.
func (b *bench) dataDir() string { return cmp.Or(b.Keep, b.dir) }

func (b *bench) startPostgres() (err error) {
	b.postgres, err = servers.StartPostgres(filepath.Join(b.dataDir(), "postgres"), servers.PostgresOptions{
		Real: true, Parameters: map[string]string{"track_commit_timestamp": "on"}, // for the latency rows
	})
	if err != nil {
		return err
	}
	b.servers.add(b.postgres.Stop)
	b.cluster = sqlx.MustOpen("pgx", b.postgres.URL())
	b.servers.add(b.cluster.Close)
	return nil
}

func (b *bench) startRedis() (err error) {
	b.redis, err = servers.StartRedis(filepath.Join(b.dir, "redis"), servers.RedisOptions{Real: true})
	if err != nil {
		return err
	}
	b.servers.add(b.redis.Kill)
	b.freeRedisDBs = make(chan int, 16)
	for number := range cap(b.freeRedisDBs) {
		b.freeRedisDBs <- number
	}
	return nil
}
