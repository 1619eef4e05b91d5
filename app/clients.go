package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"sluice/app/kafka"
)

func init() {
	logging.Disable() // go-redis would print to standard error what it also returns
}

// clients reach the servers. Making them connects to nothing.
type clients struct {
	kafka kafka.Config
	admin *kafka.Admin
	db    *sqlx.DB
	redis *redis.Client
}

func newClients(s Servers) (c clients, err error) {
	if c.kafka, err = s.Kafka.Config(); err != nil {
		return c, err
	}
	if c.db, err = openDatabase(s.DatabaseURL); err != nil {
		return c, err
	}
	if c.redis, err = openRedis(s.RedisURL, s.RedisCA); err != nil {
		return c, err
	}
	c.admin, err = kafka.NewAdmin(c.kafka)
	return c, err
}

func (c clients) close() {
	c.admin.Close()
	_, _ = c.redis.Close(), c.db.Close() // nothing is left to write
}

const maxConnections = 16

// A process that freezes inside a transaction loses its locks after the timeout.
// One whose host dies loses them once the keep-alives fail.
// JIT takes longer to compile Sluice's queries than they take to run.
const sessionSettings = `SET idle_in_transaction_session_timeout = '15s'; SET jit = off;
	SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3`

func openDatabase(url string) (*sqlx.DB, error) {
	cfg, err := pgx.ParseConfig(url)
	if err != nil || strayAt(url) || strayParameter(cfg.RuntimeParams) {
		// The library's message quotes the URL, which may hold a password.
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			return nil, fmt.Errorf("SLUICE_DATABASE_URL names a file that cannot be read: %w", cause)
		}
		return nil, errors.New("SLUICE_DATABASE_URL must look like postgres://user:password@host:5432/database?sslmode=verify-full, with special characters percent-encoded")
	}
	if cfg.ConnectTimeout == 0 {
		cfg.ConnectTimeout = 5 * time.Second
	}
	if cfg.RuntimeParams["application_name"] == "" {
		cfg.RuntimeParams["application_name"] = "sluice"
	}
	db := stdlib.OpenDB(*cfg, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, sessionSettings)
		return err
	}))
	db.SetMaxOpenConns(maxConnections)
	db.SetMaxIdleConns(maxConnections)
	db.SetConnMaxIdleTime(time.Minute)
	return sqlx.NewDb(db, "pgx"), nil
}

func openRedis(url, authority string) (*redis.Client, error) {
	opts, err := redis.ParseURL(url)
	if err != nil || strayAt(url) {
		return nil, errors.New("SLUICE_REDIS_URL must look like redis://:password@host:6379/0, with special characters percent-encoded")
	}
	if authority != "" && opts.TLSConfig == nil {
		return nil, errors.New("SLUICE_REDIS_CA is set, so SLUICE_REDIS_URL must start with rediss://")
	}
	if authority != "" {
		if opts.TLSConfig.RootCAs, err = readAuthority(authority); err != nil {
			return nil, fmt.Errorf("SLUICE_REDIS_CA: %w", err)
		}
	}
	opts.ContextTimeoutEnabled = true
	opts.Protocol = 2 // with 3, each reply is first checked for pushes that Sluice never asks for
	opts.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	opts.MaxRetries, opts.DialerRetries = 1, 1 // the retry middleware does the waiting
	return redis.NewClient(opts), nil
}
