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

	"sluice/test/rig"
	"sluice/test/servers"
)

// bench is the servers that all contenders share.
type bench struct {
	options
	dir      string
	sluice   rig.Program
	kafka    *servers.KafkaCluster
	postgres *servers.PostgresServer
	redis    *servers.RedisServer
	producer *kgo.Client
	admin    *kadm.Client
	cluster  *sqlx.DB // makes and drops databases
	// freeCaches has the numbers of Redis's databases that no site uses.
	freeCaches chan int
	// templatePrefix starts the names of the large databases. It changes with the migrations.
	templatePrefix string
	serial         int

	// made has the fixtures, which last for one group of rows.
	made              map[string]any
	fixtures, servers cleanup
}

// cleanup is what must be undone, latest first.
type cleanup []func() error

func (c *cleanup) add(undo func() error) { *c = append(*c, undo) }

func (c *cleanup) run() (err error) {
	for _, undo := range slices.Backward(*c) {
		err = errors.Join(err, undo())
	}
	*c = nil
	return err
}

// fixture returns what build made under the name, and calls it only the first time.
func fixture[T any](b *bench, name string, build func() (T, error)) (T, error) {
	if made, ok := b.made[name]; ok {
		return made.(T), nil
	}
	made, err := build()
	if err == nil {
		b.made[name] = made
	}
	return made, err
}

func (b *bench) dropFixtures() error {
	clear(b.made)
	return b.fixtures.run()
}

// newBench returns a bench whose servers must be cleaned up even if it fails.
func newBench(ctx context.Context, o options) (b *bench, err error) {
	b = &bench{options: o, made: map[string]any{}}
	b.dir, err = os.MkdirTemp("", "sluice-bench-")
	if err != nil {
		return b, err
	}
	b.servers.add(func() error { return os.RemoveAll(b.dir) })
	b.sluice, err = rig.Build(b.dir)
	if err != nil {
		return b, err
	}
	for _, start := range []func(context.Context) error{b.startKafka, b.startPostgres, b.startRedis} {
		if err := start(ctx); err != nil {
			return b, err
		}
	}
	b.servers.add(b.dropFixtures)
	return b, nil
}

func (b *bench) startKafka(context.Context) (err error) {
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

func (b *bench) startPostgres(ctx context.Context) (err error) {
	b.postgres, err = servers.StartPostgres(filepath.Join(cmp.Or(b.Keep, b.dir), "postgres"), servers.PostgresOptions{
		Real: true, Parameters: map[string]string{"track_commit_timestamp": "on"}, // for the latency rows
	})
	if err != nil {
		return err
	}
	b.servers.add(b.postgres.Stop)
	b.cluster = sqlx.MustOpen("pgx", b.postgres.URL())
	b.servers.add(b.cluster.Close)
	return b.dropLeftovers(ctx)
}

func (b *bench) startRedis(context.Context) (err error) {
	b.redis, err = servers.StartRedis(filepath.Join(b.dir, "redis"), servers.RedisOptions{Real: true})
	if err != nil {
		return err
	}
	b.servers.add(b.redis.Kill)
	b.freeCaches = make(chan int, 16)
	for number := range cap(b.freeCaches) {
		b.freeCaches <- number
	}
	return nil
}
