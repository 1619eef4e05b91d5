// Package servers gives tests, benchmarks and fault campaigns their Kafka,
// PostgreSQL and Redis.
//
// By default those are the servers of `sluice dev`. With
// SLUICE_TEST_SERVERS=real they are Apache Kafka (see fetch-kafka.sh) and the
// installed PostgreSQL and Redis, and a missing one is a failure.
package servers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // registers the driver "pgx"
	"github.com/jmoiron/sqlx"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"sluice/migrations"
)

const modeVariable = "SLUICE_TEST_SERVERS"

// Real reports whether the run asked for real servers.
func Real() bool { return os.Getenv(modeVariable) == "real" }

// shared is what the tests of one process have in common.
var shared struct {
	dir      string
	postgres func() (*PostgresServer, error)
	kafka    func() (*KafkaCluster, error)

	mu    sync.Mutex
	stops []func() error
}

// Main runs a package's tests, then removes the servers that they shared.
// Call it from TestMain. If it returns, the exit code is that of the tests.
func Main(m *testing.M) {
	if err := runTests(m); err != nil {
		fmt.Fprintln(os.Stderr, "servers:", err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) (err error) {
	// A misspelling must not pass for a run on real servers.
	if mode := os.Getenv(modeVariable); mode != "" && mode != "embedded" && !Real() {
		return fmt.Errorf("%s is %q; want embedded or real", modeVariable, mode)
	}
	shared.dir, err = os.MkdirTemp("", "sluice-test-")
	if err != nil {
		return err
	}
	shared.postgres = lazily(func() (*PostgresServer, error) {
		// No test crashes this one, and each makes and drops a database.
		return StartPostgres(filepath.Join(shared.dir, "postgres"), PostgresOptions{
			Parameters: map[string]string{"fsync": "off", "max_connections": "500"},
		})
	})
	shared.kafka = lazily(func() (*KafkaCluster, error) {
		return StartKafka(filepath.Join(shared.dir, "kafka"), KafkaOptions{})
	})

	m.Run()

	shared.mu.Lock()
	defer shared.mu.Unlock()
	for _, stop := range shared.stops {
		err = errors.Join(err, stop())
	}
	return errors.Join(err, os.RemoveAll(shared.dir))
}

func lazily[Server interface{ Kill() error }](start func() (Server, error)) func() (Server, error) {
	return sync.OnceValues(func() (Server, error) {
		server, err := start()
		if err == nil {
			shared.mu.Lock()
			defer shared.mu.Unlock()
			shared.stops = append(shared.stops, server.Kill)
		}
		return server, err
	})
}

func use[Server any](t testing.TB, get func() (Server, error)) Server {
	t.Helper()
	require.NotNil(t, get, "call servers.Main from TestMain")
	server, err := get()
	require.NoError(t, err)
	return server
}

// Postgres returns the URL of a new, empty database, dropped after the test.
func Postgres(t testing.TB) string {
	t.Helper()
	url, drop, err := use(t, shared.postgres).NewDatabase(context.Background())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, drop()) })
	return url
}

// MigratedDB opens a new database that has all of Sluice's tables. It is closed and dropped after the test.
func MigratedDB(t testing.TB) *sqlx.DB {
	t.Helper()
	db := sqlx.MustOpen("pgx", Postgres(t))
	t.Cleanup(func() { _ = db.Close() })
	require.NoError(t, migrations.Apply(t.Context(), db.DB))
	return db
}

// Redis returns the URL of a Redis that no other test uses.
func Redis(t testing.TB) string {
	t.Helper()
	return OwnRedis(t, RedisOptions{}).URL()
}

// RedisClient connects to the Redis at url for the length of the test.
func RedisClient(t testing.TB, url string) *redis.Client {
	t.Helper()
	options, err := redis.ParseURL(url)
	require.NoError(t, err)
	client := redis.NewClient(options)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// Kafka returns brokers that the process's tests share, so each test needs
// topic and group names of its own. Topics are not created automatically.
func Kafka(t testing.TB) []string {
	t.Helper()
	return use(t, shared.kafka).Addrs()
}

// OwnPostgres is StartPostgres for the length of one test.
func OwnPostgres(t testing.TB, options PostgresOptions) *PostgresServer {
	t.Helper()
	return own(t, StartPostgres, options)
}

// OwnRedis is StartRedis for the length of one test.
func OwnRedis(t testing.TB, options RedisOptions) *RedisServer {
	t.Helper()
	return own(t, StartRedis, options)
}

// OwnKafka is StartKafka for the length of one test.
func OwnKafka(t testing.TB, options KafkaOptions) *KafkaCluster {
	t.Helper()
	return own(t, StartKafka, options)
}

func own[Server interface{ Kill() error }, Options any](t testing.TB, start func(string, Options) (Server, error), options Options) Server {
	t.Helper()
	server, err := start(t.TempDir(), options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Kill()) })
	return server
}
