package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/servers"
)

// load posts orders from one address until the node stops answering, and returns
// the ids that got a 201. It calls interrupt once some have.
func (n *node) load(interrupt func() error) (accepted []string) {
	var mu sync.Mutex
	var all sync.WaitGroup
	var sent atomic.Int64
	for range 32 {
		all.Go(func() {
			for i := sent.Add(1); i < 100_000; i = sent.Add(1) {
				if i == 1500 {
					all.Go(func() { assert.NoError(n.t, interrupt()) })
				}
				// One created_at for all, so that each order's window holds every earlier one.
				r, err := n.try(http.MethodPost, "/orders",
					fmt.Sprintf(`{"customer":"c%d","price":1,"ip":"203.0.113.7","created_at":"2026-01-01T00:00:00Z"}`, i%500))
				var o orderJSON
				if err != nil || r.status != http.StatusCreated || json.Unmarshal(r.body, &o) != nil {
					return
				}
				mu.Lock()
				accepted = append(accepted, o.ID)
				mu.Unlock()
			}
		})
	}
	all.Wait()
	return accepted
}

func (s *system) requireStoredOnce(n *node, accepted []string) {
	s.Helper()
	total := len(s.records("orders"))
	n.settle(total, 0)
	assert.Equal(s, []int{len(accepted)}, query[int](s, `SELECT count(*) FROM orders WHERE id = ANY($1)`, accepted))
	assert.Equal(s, upTo(total), query[int](s, `SELECT (features->>'ip_orders')::int FROM orders ORDER BY 1`))
}

func TestAKillUnderLoadLosesAndDoublesNothing(t *testing.T) {
	s, n := running(t)
	n.score(`"customer":"a","price":1,"ip":"203.0.113.7","created_at":"2026-01-01T00:00:00Z"`)
	accepted := n.load(n.Kill)
	s.requireStoredOnce(s.serve(), accepted)
}

func TestSIGTERMDrainsWhatIsInFlight(t *testing.T) {
	s, n := running(t)
	n.score(`"customer":"a","price":1,"ip":"203.0.113.7","created_at":"2026-01-01T00:00:00Z"`)
	accepted := n.load(n.Stop)
	assert.Zero(t, n.ExitCode())
	assert.Empty(t, n.partitions(s.name("orders")))

	api := s.serve("--roles=api")
	stats := get[statsJSON](api, "/stats")
	assert.Equal(t, len(s.records("orders")), stats.Orders+*stats.Lag, "all that was stored is committed, and nothing else")
	s.requireStoredOnce(s.serve(), accepted)
	assert.Len(t, s.records("orders.decided"), len(s.records("orders")), "nothing was handled twice")
}

type stoppable interface {
	Kill() error
	Start() error
}

func (n *node) requireDown(server string) {
	n.t.Helper()
	assert.JSONEq(n.t, `{"status":"not_ready","down":["`+server+`"]}`,
		string(expect[json.RawMessage](n, 503, n.do(http.MethodGet, "/ready", ""))))
}

func TestAnOutageDelaysOrdersAndDeadLettersNone(t *testing.T) {
	t.Parallel()
	postgres, redis := servers.OwnPostgres(t, servers.PostgresOptions{}), servers.OwnRedis(t, servers.RedisOptions{})
	s := newSystem(t, addresses{database: postgres.URL(), redis: redis.URL()})
	n := s.serve()
	const order = `{"customer":"c%d","price":1,"ip":"203.0.113.7"}`
	// A partition's first read waits for PostgreSQL before any order is tried, so each gets one now.
	stored := 50
	n.post("/orders/batch", lines(stored, order))
	n.settle(stored, 0)
	for name, server := range map[string]stoppable{"postgres": postgres, "redis": redis} {
		require.NoError(t, server.Kill())
		n.requireDown(name)
		retries := n.metric(`sluice_handler_retries_total{handler="score"}`)
		assert.Equal(t, 50, expect[batchJSON](n, 200, n.post("/orders/batch", lines(50, order))).Accepted)
		for range 2 { // while PostgreSQL is down, the repeat too reaches Kafka
			expect[orderJSON](n, 201, n.post("/orders", fmt.Sprintf(order, 0), "Idempotency-Key: "+name))
		}
		eventually(t, "orders have failed more often than a bad one may", func() bool {
			return n.metric(`sluice_handler_retries_total{handler="score"}`) > retries+52*6
		})
		require.NoError(t, server.Start())
		stored += 51
		n.settle(stored, 0)
	}
	assert.Equal(t, json.Number(fmt.Sprint(stored+1)), n.score(`"customer":"z","price":1,"ip":"203.0.113.7"`).Features["ip_orders"])
}

func (n *node) metric(series string) (value float64) {
	_, rest, _ := strings.Cut(string(n.do(http.MethodGet, "/metrics", "").body), "\n"+series+" ")
	_, _ = fmt.Sscan(rest, &value) // a series that is missing is zero
	return value
}

func TestWithKafkaDownAnOrderGets503AndItsRetryIsTheSameOrder(t *testing.T) {
	t.Parallel()
	kafka := servers.OwnKafka(t, servers.KafkaOptions{})
	s := newSystem(t, addresses{brokers: kafka.Addrs()})
	n := s.serve()
	n.score(`"customer":"a","price":1`)
	require.NoError(t, kafka.Kill())

	refused := n.post("/orders", alice, "Idempotency-Key: k")
	problem := expect[problemJSON](n, 503, refused)
	assert.Contains(t, problem.Detail, "kafka")
	assert.NotEmpty(t, refused.header.Get("Retry-After"))
	assert.Len(t, expect[struct{ IDs []string }](n, 503, n.post("/orders/batch", alice+"\n"+alice, "Idempotency-Key: b")).IDs, 2)
	n.requireDown("kafka")
	assert.Nil(t, get[statsJSON](n, "/stats").Lag)

	require.NoError(t, kafka.Start())
	eventually(t, "the retry is accepted", func() bool { return n.post("/orders", alice, "Idempotency-Key: k").status == 201 })
	assert.Equal(t, "confirmed", get[orderJSON](n, "/orders/"+problem.ID, wait).Status)
	eventually(t, "the batch's retry is accepted", func() bool {
		return strings.Contains(string(n.post("/orders/batch", alice+"\n"+alice, "Idempotency-Key: b").body), `"accepted":2`)
	})
	n.settle(4, 0)
}

func TestServersThatAreLateAreWaitedFor(t *testing.T) {
	t.Parallel()
	postgres := servers.OwnPostgres(t, servers.PostgresOptions{})
	require.NoError(t, postgres.Stop())
	n := newSystem(t, addresses{database: postgres.URL()}).launch("serve")
	eventually(t, "it says what it waits for", func() bool { return strings.Contains(n.Log(), `"server":"postgres"`) })
	assert.Contains(t, string(n.do(http.MethodGet, "/ready", "").body), "postgres")
	expect[problemJSON](n, 503, n.post("/orders", alice))
	require.NoError(t, postgres.Start())
	assert.Equal(t, "confirmed", n.ready().score(`"customer":"a","price":1`).Status)
}

func TestRedisIsOnlyACache(t *testing.T) {
	t.Parallel()
	server := servers.OwnRedis(t, servers.RedisOptions{})
	s := newSystem(t, addresses{redis: server.URL()})
	n, redis := s.serve(), s.redisClient()
	count := 0
	next := func(why string) {
		count++
		require.Equal(t, json.Number(fmt.Sprint(count)), n.score(`"customer":"a","price":1,"ip":"203.0.113.7"`).Features["ip_orders"], why)
	}
	next("at first")
	require.NoError(t, redis.FlushAll(t.Context()).Err())
	next("after a flush")
	require.NoError(t, server.Kill())
	require.NoError(t, server.Start())
	next("after a restart")
	if redis.Save(t.Context()).Err() != nil {
		require.False(t, servers.Real(), "only miniredis has no snapshots or eviction")
		return
	}
	next("after a snapshot")
	require.NoError(t, server.Kill())
	require.NoError(t, server.Start())
	next("after a restart from the snapshot")

	// Only the windows have an expiry, so these settings evict them and leave what vouches for them.
	for _, setting := range [][2]string{{"maxmemory-policy", "volatile-random"}, {"maxmemory", "1"}, {"maxmemory", "0"}} {
		require.NoError(t, redis.ConfigSet(t.Context(), setting[0], setting[1]).Err())
	}
	next("after evictions")
	assert.Contains(t, n.Log(), "evicted")
}

func TestAnOrderScoredBeforeAFlushIsNotStoredAfterTheRebuild(t *testing.T) {
	s, n := running(t)
	n.score(`"customer":"a","price":1,"ip":"203.0.113.7"`)
	// A second worker notices the flush and rebuilds while the insert is held up.
	s.exec(`CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_advisory_xact_lock_shared(7); RETURN NULL; END $$;
		CREATE TRIGGER hold BEFORE INSERT ON orders FOR EACH STATEMENT EXECUTE FUNCTION hold()`)
	hold := s.db.MustBegin()
	hold.MustExec(`SELECT pg_advisory_xact_lock(7)`)
	n.post("/orders", `{"id":"held","customer":"b","price":1,"ip":"203.0.113.7"}`)
	eventually(t, "the insert waits", func() bool {
		return query[int](s, `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`)[0] > 0
	})
	require.NoError(t, s.redisClient().FlushAll(t.Context()).Err())
	eventually(t, "the rebuild begins", func() bool { return n.metric("sluice_window_rebuilds_total") == 2 })
	require.NoError(t, hold.Rollback())

	get[orderJSON](n, "/orders/held", wait)
	assert.Equal(t, json.Number("3"), n.score(`"customer":"c","price":1,"ip":"203.0.113.7"`).Features["ip_orders"])
}

func TestAnOrderOlderThanRedisHoldsGetsItsTrueWindow(t *testing.T) {
	s, n := running(t)
	at := func(ago time.Duration) string {
		return fmt.Sprintf(`"customer":"a","price":1,"ip":"203.0.113.7","created_at":%q`, time.Now().Add(-ago).Format(time.RFC3339))
	}
	const days = 24 * time.Hour
	for _, ago := range []time.Duration{40 * days, 3*days + 2*time.Hour, 3*days + 20*time.Minute, 3*days + 10*time.Minute, 0} {
		n.score("%s", at(ago))
	}
	require.NoError(t, s.redisClient().FlushAll(t.Context()).Err())
	assert.Equal(t, map[string]json.Number{"ip_orders": "3", "spent": "5"}, n.score("%s", at(3*days)).Features)
	assert.Equal(t, map[string]json.Number{"ip_orders": "1", "spent": "2"}, n.score(`"history":true,%s`, at(20*days)).Features)
	assert.Equal(t, map[string]json.Number{"ip_orders": "1", "spent": "8"}, n.score("%s", at(21*days)).Features,
		"a live order looks ahead too")
}

func TestNewRulesSeeOldOrdersAndARestartChangesNothing(t *testing.T) {
	s, old := running(t)
	old.score(`"customer":"a","price":7,"merchant":"m"`)
	newer := "--rules=" + s.file("newer.yaml", "currency: USD\nfeatures:\n  largest: {by: merchant, window: 1h, agg: max, of: amount}\n")
	require.NoError(t, s.serve(newer).Stop())
	require.NoError(t, s.serve(newer).Stop())

	scored := old.score(`"customer":"b","price":1,"merchant":"m"`)
	assert.Equal(t, 2, scored.RulesVersion, "a worker that kept running has switched")
	assert.Equal(t, map[string]json.Number{"largest": "7"}, scored.Features)
}
