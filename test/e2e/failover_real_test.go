//go:build real

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/url"
	"os/exec"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/embedded/child"
	"sluice/test/servers"
)

// movableName stands in for a DNS name that follows the primary: connections that are open stay where they are.
func movableName(t *testing.T, target *atomic.Value) (addr string) {
	listener, err := net.Listen("tcp", child.Loopback(0))
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // however it ends, the connection is over
		_ = to.Close()
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", target.Load().(string))
			if err != nil {
				_ = client.Close()
				continue
			}
			go relay(client, server)
			go relay(server, client)
		}
	}()
	return listener.Addr().String()
}

// redisPair starts two servers with the password "secret".
func redisPair(t *testing.T) (first, second *redis.Client) {
	start := func() *redis.Client {
		server := servers.OwnRedis(t, servers.RedisOptions{Args: []string{"--masterauth", "secret", "--repl-diskless-sync-delay", "0"}})
		opts, err := redis.ParseURL(server.URL())
		require.NoError(t, err)
		setup := redis.NewClient(opts)
		defer setup.Close()
		require.NoError(t, setup.ConfigSet(t.Context(), "requirepass", "secret").Err())
		client := redis.NewClient(&redis.Options{Addr: opts.Addr, Password: "secret"})
		t.Cleanup(func() { _ = client.Close() })
		return client
	}
	return start(), start()
}

func follow(t *testing.T, replica, primary *redis.Client) {
	host, port, _ := net.SplitHostPort(primary.Options().Addr)
	require.NoError(t, replica.Do(t.Context(), "REPLICAOF", host, port).Err())
	eventually(t, "the replica has caught up", func() bool {
		return replica.InfoMap(t.Context()).Item("Replication", "master_link_status") == "up"
	})
}

const fromOneAddress = `"customer":"a","price":1,"ip":"203.0.113.7"`

func TestADemotedRedisFailsTheProbeAndIsLeftForThePrimary(t *testing.T) {
	t.Parallel()
	old, promoted := redisPair(t)
	var target atomic.Value
	target.Store(old.Options().Addr)
	n := newSystem(t, addresses{redis: "redis://:secret@" + movableName(t, &target)}).serve()
	n.score(fromOneAddress)

	follow(t, old, promoted)
	n.awaitDown("redis")
	target.Store(promoted.Options().Addr)
	assert.EqualValues(t, "2", n.score(fromOneAddress).Features["ip_orders"])
	n.awaitNothingStuck()
}

func TestSentinelMovesSluiceToTheNewPrimary(t *testing.T) {
	t.Parallel()
	primary, replica := redisPair(t)
	follow(t, replica, primary)
	port, err := child.FreePort()
	require.NoError(t, err)
	host, primaryPort, _ := net.SplitHostPort(primary.Options().Addr)
	query := url.Values{"master_name": {"sluice"}, "password": {"secret"}}
	s := newSystem(t, addresses{redis: "redis://:watcher@" + child.Loopback(port) + "/0?" + query.Encode()})
	config := fmt.Sprintf("bind 127.0.0.1\nrequirepass watcher\nsentinel monitor sluice %s %s 1\nsentinel auth-pass sluice secret\n",
		host, primaryPort)
	process := exec.CommandContext(t.Context(), "redis-server", s.file("sentinel.conf", config), "--sentinel", "--port", strconv.Itoa(port))
	require.NoError(t, process.Start())
	t.Cleanup(func() { _ = process.Wait() }) // the context has killed it
	n := s.serve()
	n.score(fromOneAddress)

	sentinel := redis.NewSentinelClient(&redis.Options{Addr: child.Loopback(port), Password: "watcher"})
	defer sentinel.Close()
	eventually(t, "the sentinel knows the replica", func() bool { return sentinel.Failover(t.Context(), "sluice").Err() == nil })
	eventually(t, "the replica is the primary", func() bool {
		addr := sentinel.GetMasterAddrByName(t.Context(), "sluice").Val()
		return len(addr) == 2 && net.JoinHostPort(addr[0], addr[1]) == replica.Options().Addr
	})
	_ = primary.ShutdownNoSave(t.Context()) // it hangs up instead of answering
	assert.EqualValues(t, "2", n.score(fromOneAddress).Features["ip_orders"])
	assert.NotContains(t, n.Log(), "watcher")
}
