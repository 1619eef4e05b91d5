//go:build unix

package embedded_test

import (
	"regexp"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/embedded"
	"sluice/test/servers"
)

func TestRedis(t *testing.T) { checkRedis(t) }

func TestRedisWhenNoneIsInstalled(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	assert.Contains(t, checkRedis(t), "miniredis")

	_, err := embedded.StartRedis(t.Context(), embedded.RedisConfig{Dir: t.TempDir(), InstalledOnly: true})
	require.ErrorContains(t, err, "redis-server")
}

// checkRedis holds a server to what Sluice relies on, and returns its kind.
func checkRedis(t *testing.T) (kind string) {
	ctx, dir := t.Context(), t.TempDir()
	runIDs := map[string]bool{}
	for range 2 {
		server, err := embedded.StartRedis(ctx, embedded.RedisConfig{Dir: dir})
		require.NoError(t, err)
		kind = server.Kind
		client := servers.RedisClient(t, server.URL)
		assert.Zero(t, client.DBSize(ctx).Val(), "a start is empty")

		for _, pipe := range []redis.Pipeliner{client.Pipeline(), client.TxPipeline()} {
			about, stats := pipe.Info(ctx, "server"), pipe.Info(ctx, "stats")
			_, err = pipe.Exec(ctx)
			require.NoError(t, err)
			runIDs[regexp.MustCompile(`\nrun_id:\w+\r\n`).FindString(about.Val())] = true
			assert.Contains(t, stats.Val(), "\nevicted_keys:0\r\n")
		}
		require.ErrorContains(t, servers.RedisClient(t, withUser(t, server.URL, nil)).Info(ctx).Err(), "NOAUTH")

		require.NoError(t, client.Set(ctx, "lasting", 1, time.Hour).Err())
		require.NoError(t, client.Set(ctx, "brief", 1, 50*time.Millisecond).Err())
		require.Eventually(t, func() bool { return client.Exists(ctx, "brief").Val() == 0 }, patience, pause)
		assert.Equal(t, "1", client.Get(ctx, "lasting").Val())
		require.NoError(t, server.Stop())
	}
	assert.Len(t, runIDs, 2, "one run_id for each start")
	return kind
}
