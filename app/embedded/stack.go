// Package embedded runs a Kafka-protocol broker, PostgreSQL and Redis out of
// one data folder, on loopback, for `sluice dev` and for tests.
package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"
)

// Config says where the stack lives.
type Config struct {
	// Dir is the data folder. It is made if missing.
	Dir string
	// KafkaPort is the broker's port; 0 picks a free one.
	KafkaPort int
	// Log may be nil.
	Log *slog.Logger
}

// Stack is the three running servers.
type Stack struct {
	KafkaBrokers []string
	DatabaseURL  string
	RedisURL     string
	// CardKey is random, and the same at every start of one data folder.
	CardKey string
	// These describe each server, for the start-up banner.
	KafkaKind, PostgresKind, RedisKind string

	lock     *flock.Flock
	kafka    *Kafka
	postgres *Postgres
	redis    *Redis

	closeOnce sync.Once
	closeErr  error
}

// Start returns once all three servers answer. ctx bounds only the start: the
// servers run until Close, so that the caller can drain first.
func Start(ctx context.Context, cfg Config) (*Stack, error) {
	dir, err := makeFolder(cfg.Dir)
	if err != nil {
		return nil, err
	}
	s := &Stack{lock: flock.New(filepath.Join(dir, "sluice.lock"))}
	locked, err := s.lock.TryLock()
	switch {
	case err != nil:
		return nil, fmt.Errorf("lock the data folder: %w", err)
	case !locked:
		return nil, fmt.Errorf("the data folder %s is in use by another Sluice; stop that one, or choose another folder with --data", dir)
	}
	if err := s.start(ctx, dir, cfg); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Stack) start(ctx context.Context, dir string, cfg Config) (err error) {
	s.CardKey, err = loadOrCreateSecret(filepath.Join(dir, "card.key"))
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		s.kafka, err = StartKafka(KafkaConfig{Dir: filepath.Join(dir, "kafka"), Port: cfg.KafkaPort, Log: cfg.Log})
		return err
	})
	group.Go(func() (err error) {
		s.postgres, err = StartPostgres(ctx, PostgresConfig{Dir: filepath.Join(dir, "postgres"), Log: cfg.Log})
		return err
	})
	group.Go(func() (err error) {
		s.redis, err = StartRedis(ctx, RedisConfig{Dir: filepath.Join(dir, "redis"), Log: cfg.Log})
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	s.KafkaBrokers, s.KafkaKind = []string{s.kafka.Addr}, s.kafka.Kind
	s.DatabaseURL, s.PostgresKind = s.postgres.URL, s.postgres.Kind
	s.RedisURL, s.RedisKind = s.redis.URL, s.redis.Kind
	return nil
}

// Close stops the servers cleanly and frees the data folder. It may be called
// more than once.
func (s *Stack) Close() error {
	s.closeOnce.Do(func() {
		var group errgroup.Group
		if s.kafka != nil {
			group.Go(s.kafka.Stop)
		}
		if s.postgres != nil {
			group.Go(s.postgres.Stop)
		}
		if s.redis != nil {
			group.Go(s.redis.Stop)
		}
		s.closeErr = errors.Join(group.Wait(), s.lock.Unlock())
	})
	return s.closeErr
}

func orDiscard(log *slog.Logger) *slog.Logger {
	return cmp.Or(log, slog.New(slog.DiscardHandler))
}
