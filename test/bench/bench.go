package main

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/rig"
	"sluice/test/servers"
)

// bench is the servers that all contenders share.
type bench struct {
	options
	dir       string
	sluice    rig.Program
	kafka     *servers.KafkaCluster
	postgres  *servers.PostgresServer
	redis     *servers.RedisServer
	client    *kgo.Client
	cache     *redis.Client
	rabbit    *servers.RabbitServer // once a contender has needed it
	customers map[string]bool
	filled    map[string]bool
	turns     int
	closers   []func() error
}

// newBench returns a bench to close even if it fails.
func newBench(o options) (b *bench, err error) {
	b = &bench{options: o, filled: map[string]bool{}, customers: map[string]bool{}}
	if b.dir, err = os.MkdirTemp("", "sluice-bench-"); err != nil {
		return b, err
	}
	b.closers = append(b.closers, func() error { return os.RemoveAll(b.dir) })
	if b.sluice, err = rig.Build(b.dir); err != nil {
		return b, err
	}
	var broker servers.KafkaOptions
	if o.Real {
		broker = servers.KafkaOptions{Real: true, JVMFlags: []string{"-XX:TieredStopAtLevel=4"}}
	}
	if b.kafka, err = servers.StartKafka(filepath.Join(b.dir, "kafka"), broker); err != nil {
		return b, err
	}
	b.closers = append(b.closers, b.kafka.Kill)
	if b.postgres, err = servers.StartPostgres(filepath.Join(b.dir, "postgres"), servers.PostgresOptions{Real: true}); err != nil {
		return b, err
	}
	b.closers = append(b.closers, b.postgres.Kill)
	if b.redis, err = servers.StartRedis(filepath.Join(b.dir, "redis"), servers.RedisOptions{Real: true}); err != nil {
		return b, err
	}
	b.closers = append(b.closers, b.redis.Kill)
	opts, err := redis.ParseURL(b.redis.URL())
	if err != nil {
		return b, err
	}
	b.cache = redis.NewClient(opts)
	// Uncompressed, as Sluice's own API writes them.
	b.client, err = kgo.NewClient(kgo.SeedBrokers(b.kafka.Addrs()...), kgo.ProducerBatchCompression(kgo.NoCompression()))
	return b, err
}

func (b *bench) close() (err error) {
	for i := len(b.closers) - 1; i >= 0; i-- {
		err = errors.Join(err, b.closers[i]())
	}
	return err
}
