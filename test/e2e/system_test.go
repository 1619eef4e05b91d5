package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/rig"
	"sluice/test/servers"
)

// patience only keeps a broken test from hanging. No test depends on how long a step takes.
const patience = 2 * time.Minute

// countingRules make each order's counts easy to check.
const countingRules = `
currency: USD
rates: {EUR: 2}
features:
  ip_orders: {by: ip, window: 1h, agg: count}
  spent: {by: customer, window: 30d, agg: sum, of: amount}
rules:
  - {name: large, when: amount >= 1000, points: 60, reason: A large order}
  - {name: huge, when: amount >= 5000, action: decline, reason: A huge order}
thresholds: {review: 50, decline: 100}
`

// addresses name servers. A test gets shared ones for those that it leaves empty.
type addresses struct {
	brokers         []string
	database, redis string
}

// system is one installation: its own database, Redis, topics and groups.
type system struct {
	*testing.T
	addresses
	program rig.Program
	dir     string
	prefix  string // of its topics and groups
	db      *sqlx.DB
	started int
	key     string // an admin's, once a process has been ready
}

func newSystem(t *testing.T, at addresses) *system {
	t.Helper()
	if at.brokers == nil {
		at.brokers = servers.Kafka(t)
	}
	if at.database == "" {
		at.database = servers.Postgres(t)
	}
	if at.redis == "" {
		at.redis = servers.Redis(t)
	}
	s := &system{T: t, addresses: at, dir: t.TempDir(), prefix: rand.Text()[:8] + ".", db: sqlx.MustOpen("pgx", at.database)}
	t.Cleanup(func() { _ = s.db.Close() })
	s.program = sluice.With(
		"SLUICE_KAFKA_BROKERS="+strings.Join(at.brokers, ","), "SLUICE_DATABASE_URL="+at.database, "SLUICE_REDIS_URL="+at.redis,
		"SLUICE_CARD_KEY=a key for the tests only", "SLUICE_RULES="+s.file("rules.yaml", countingRules),
		"SLUICE_ORDERS_TOPIC="+s.name("orders"), "SLUICE_DECIDED_TOPIC="+s.name("orders.decided"),
		"SLUICE_DEAD_LETTERS_TOPIC="+s.name("dead-letters"), "SLUICE_REPLAYS_TOPIC="+s.name("replays"),
		"SLUICE_PAYMENTS_TOPIC="+s.name("payments"), "SLUICE_AUDIT_TOPIC="+s.name("audit"),
		"SLUICE_GROUP="+s.name("order-processors"),
	)
	return s
}

// running returns a new system and one process that does everything.
func running(t *testing.T) (*system, *node) {
	t.Helper()
	t.Parallel()
	s := newSystem(t, addresses{})
	return s, s.serve()
}

// name returns this system's name for a topic or group.
func (s *system) name(plain string) string { return s.prefix + plain }

func (s *system) file(name, content string) string {
	path := filepath.Join(s.dir, name)
	require.NoError(s, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// node is one process of a system.
type node struct {
	*rig.Process
	t       *testing.T
	system  *system
	program rig.Program
}

// launch starts a process without waiting for it.
func (s *system) launch(args ...string) *node {
	s.Helper()
	s.started++
	name := fmt.Sprint("sluice", s.started)
	p, err := s.program.Start(s.dir, name, args...)
	require.NoError(s, err)
	s.Cleanup(func() {
		assert.NoError(s, p.Kill())
		if log := p.Log(); s.Failed() {
			s.Logf("%s ends:\n%s", name, log[max(0, len(log)-6000):])
		}
	})
	return &node{p, s.T, s, s.program.With("SLUICE_URL="+p.URL, "SLUICE_API_KEY="+s.key)}
}

func (s *system) serve(flags ...string) *node {
	s.Helper()
	return s.launch(append([]string{"serve"}, flags...)...).ready()
}

func (n *node) ready() *node {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), patience)
	defer cancel()
	require.NoError(n.t, n.AwaitReady(ctx))
	// Not before, so that it is the processes that migrate the database.
	if s := n.system; s.key == "" && s.database != "" {
		s.key = s.newKey("admin")
		n.do(http.MethodGet, "/session", "") // a key that it has seen outlasts PostgreSQL
	}
	n.program = n.program.With("SLUICE_API_KEY=" + n.system.key)
	return n
}

func (s *system) newKey(role string) string {
	s.Helper()
	key, err := s.program.NewKey("", role)
	require.NoError(s, err)
	return key
}

// run runs a command to its end, and returns all that it printed and its exit code.
func run(t *testing.T, program rig.Program, args ...string) (string, int) {
	t.Helper()
	var out bytes.Buffer
	cmd := program.Command(args...)
	cmd.Stdout, cmd.Stderr = &out, &out
	require.NoError(t, cmd.Start())
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
	if err := cmd.Wait(); err != nil {
		_, exited := errors.AsType[*exec.ExitError](err)
		require.True(t, exited, err)
	}
	return out.String(), cmd.ProcessState.ExitCode()
}

// cli runs a client command against the node, which must succeed.
func (n *node) cli(args ...string) string {
	n.t.Helper()
	out, code := run(n.t, n.program, args...)
	require.Zero(n.t, code, out)
	return out
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(25 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

// query returns the first column of each row.
func query[T any](s *system, sql string, args ...any) (values []T) {
	s.Helper()
	require.NoError(s, s.db.SelectContext(s.Context(), &values, sql, args...))
	return values
}

func (s *system) exec(sql string) {
	s.Helper()
	_, err := s.db.ExecContext(s.Context(), sql)
	require.NoError(s, err)
}

func (s *system) redisClient() *redis.Client { return servers.RedisClient(s, s.redis) }
