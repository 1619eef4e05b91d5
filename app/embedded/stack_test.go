//go:build unix

package embedded_test

import (
	"context"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/embedded"
	"sluice/test/servers"
)

func start(t *testing.T, dir string) *embedded.Stack {
	t.Helper()
	stack, err := embedded.Start(t.Context(), embedded.Config{Dir: dir})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, stack.Close()) })
	return stack
}

// query runs the statements and returns the last one's first value, if any.
func query(t *testing.T, databaseURL, statements string) string {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), databaseURL)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	results, err := conn.PgConn().Exec(t.Context(), statements).ReadAll()
	require.NoError(t, err)
	if rows := results[len(results)-1].Rows; len(rows) > 0 {
		return string(rows[0][0])
	}
	return ""
}

func withUser(t *testing.T, address string, user *url.Userinfo) string {
	t.Helper()
	parsed, err := url.Parse(address)
	require.NoError(t, err)
	parsed.User = user
	return parsed.String()
}

func mode(t *testing.T, path string) os.FileMode {
	t.Helper()
	info, err := os.Stat(path)
	require.NoError(t, err)
	return info.Mode().Perm()
}

func TestStackInAnAwkwardFolder(t *testing.T) {
	home := t.TempDir()
	require.NoError(t, os.Chmod(home, 0o700))
	t.Chdir(home)
	dir := filepath.Join(`it's "my" $data`, strings.Repeat("long ", 45)+"path", strings.Repeat("é", 100))
	stack := start(t, dir)

	t.Run("PostgreSQL is durable, UTF-8 and on loopback", func(t *testing.T) {
		for setting, want := range map[string]string{
			"fsync": "on", "synchronous_commit": "on", "server_encoding": "UTF8", "listen_addresses": "127.0.0.1",
		} {
			assert.Equal(t, want, query(t, stack.DatabaseURL, "SHOW "+setting), setting)
		}
	})
	t.Run("other users are kept out", func(t *testing.T) {
		_, err := pgx.Connect(t.Context(), withUser(t, stack.DatabaseURL, url.UserPassword("sluice", "sluice")))
		require.ErrorContains(t, err, "password authentication failed")
		require.ErrorContains(t, servers.RedisClient(t, withUser(t, stack.RedisURL, nil)).Ping(t.Context()).Err(), "NOAUTH")
		for _, loadOrCreateSecret := range []string{"card.key", "postgres/password", "redis/password"} {
			assert.Equal(t, os.FileMode(0o600), mode(t, filepath.Join(dir, loadOrCreateSecret)), loadOrCreateSecret)
		}
		assert.Equal(t, os.FileMode(0o700), mode(t, home))
	})
	t.Run("a second start is refused, and harms nothing", func(t *testing.T) {
		_, err := embedded.Start(t.Context(), embedded.Config{Dir: dir})
		require.ErrorContains(t, err, "in use by another Sluice")
		assert.Equal(t, "1", query(t, stack.DatabaseURL, "SELECT 1"))
	})

	query(t, stack.DatabaseURL, "CREATE TABLE kept AS SELECT 'Zoë' AS name")
	require.NoError(t, stack.Close())
	again := start(t, dir)
	assert.Equal(t, "Zoë", query(t, again.DatabaseURL, "SELECT name FROM kept"))
	assert.Len(t, stack.CardKey, 64)
	assert.Equal(t, stack.CardKey, again.CardKey)
}

func TestBusyKafkaPortIsNamedAndFreesTheFolder(t *testing.T) {
	t.Parallel()
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer busy.Close()
	dir := t.TempDir()

	_, err = embedded.Start(t.Context(), embedded.Config{Dir: dir, KafkaPort: busy.Addr().(*net.TCPAddr).Port})
	require.ErrorContains(t, err, "--kafka-port")
	start(t, dir)
}

func TestServersOutliveTheStartContext(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	stack, err := embedded.Start(ctx, embedded.Config{Dir: t.TempDir()})
	cancel()
	require.NoError(t, err)
	defer stack.Close()

	assert.Equal(t, "1", query(t, stack.DatabaseURL, "SELECT 1"))
	require.NoError(t, servers.RedisClient(t, stack.RedisURL).Ping(t.Context()).Err())
}

func TestDataOfAnotherMajorVersionIsLeftAlone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	version := filepath.Join(dir, "postgres", "cluster", "data", "PG_VERSION")
	require.NoError(t, os.MkdirAll(filepath.Dir(version), 0o700))
	require.NoError(t, os.WriteFile(version, []byte("99\n"), 0o600))

	_, err := embedded.Start(t.Context(), embedded.Config{Dir: dir})
	require.ErrorContains(t, err, "needs PostgreSQL 99")
	assert.FileExists(t, version)
}
