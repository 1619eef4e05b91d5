package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver
	"github.com/jmoiron/sqlx"
	"github.com/redis/go-redis/v9"
)

// storage is a contender's pair of databases, one in PostgreSQL and one in Redis.
type storage struct {
	database              string
	databaseURL, redisURL string
	db                    *sqlx.DB
	redisDB               *redis.Client
	// rows is how many orders it held at the last check.
	rows int
}

// newStorage makes empty databases, or copies the PostgreSQL one from template. It adds their removal to end.
func (b *bench) newStorage(ctx context.Context, end *cleanup, template string) (*storage, error) {
	s := &storage{database: b.newName()}
	number := <-b.freeRedisDBs
	end.add(func() error {
		b.freeRedisDBs <- number
		return nil
	})
	s.databaseURL = withPath(b.postgres.URL(), s.database)
	s.redisURL = withPath(b.redis.URL(), strconv.Itoa(number))
	create := "CREATE DATABASE " + s.database
	if template != "" {
		create += " STRATEGY file_copy TEMPLATE " + template
	}
	if _, err := b.cluster.ExecContext(ctx, create); err != nil {
		return nil, err
	}
	opts, err := redis.ParseURL(s.redisURL)
	if err != nil {
		return nil, err
	}
	opts.ReadTimeout = -1 // a flush of millions of keys takes a while
	s.db, s.redisDB = sqlx.MustOpen("pgx", s.databaseURL), redis.NewClient(opts)
	end.add(func() error {
		return errors.Join(s.db.Close(), b.dropDatabase(s.database), s.redisDB.FlushDB(context.Background()).Err(), s.redisDB.Close())
	})
	return s, nil
}

// makeTemplate turns the storage's database into a template. Nothing else may be connected to it.
func (b *bench) makeTemplate(ctx context.Context, s *storage, template string) error {
	if err := s.db.Close(); err != nil {
		return err
	}
	return b.renameDatabase(ctx, s.database, template)
}

func (b *bench) renameDatabase(ctx context.Context, from, to string) error {
	_, err := b.cluster.ExecContext(ctx, fmt.Sprintf("ALTER DATABASE %s RENAME TO %s", from, to))
	return err
}

// databasesLike returns the names that match an SQL LIKE pattern.
func (b *bench) databasesLike(ctx context.Context, pattern string) (names []string, err error) {
	err = b.cluster.SelectContext(ctx, &names, `SELECT datname FROM pg_database WHERE datname LIKE $1`, pattern)
	return names, err
}

func (b *bench) dropDatabase(name string) error {
	_, err := b.cluster.Exec("DROP DATABASE IF EXISTS " + name + " WITH (FORCE)")
	return err
}

// namePrefix starts the name of each database and topic that the benchmark makes.
const namePrefix = "bench_"

func (b *bench) newName() string {
	b.serial++
	return fmt.Sprint(namePrefix, b.serial)
}

func withPath(serverURL, path string) string {
	address, _ := url.Parse(serverURL) // a server's own URL is valid
	address.Path = path
	return address.String()
}
