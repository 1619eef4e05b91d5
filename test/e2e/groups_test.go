package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/rig"
)

type groupJSON struct {
	Name, Type string
	Own        bool
	Lag        int
	Members    []struct {
		ClientID string `json:"client_id"`
		Foreign  bool
		Assigned map[string][]int
	}
	Partitions []struct {
		Next int `json:"next_offset"`
	}
}

// overHTTP is a command line that knows nothing but where the node listens.
func (n *node) overHTTP() rig.Program {
	return sluice.With("SLUICE_URL="+n.URL, "SLUICE_API_KEY="+n.system.key)
}

// kafkaOnly is a command line that knows nothing but the brokers.
func (s *system) kafkaOnly() rig.Program {
	return sluice.With("SLUICE_KAFKA_BROKERS="+strings.Join(s.brokers, ","), "SLUICE_GROUP="+s.name("order-processors"))
}

// exits runs a command that must end with the code, and returns what it printed.
func (s *system) exits(code int, program rig.Program, args ...string) string {
	s.Helper()
	out, got := run(s.T, program, args...)
	require.Equal(s, code, got, "%v: %.4000s", args, out)
	return out
}

func (s *system) group(program rig.Program, name string) groupJSON {
	s.Helper()
	var page pageJSON[groupJSON]
	require.NoError(s, json.Unmarshal([]byte(s.exits(0, program, "groups", "--json")), &page))
	i := slices.IndexFunc(page.Items, func(g groupJSON) bool { return g.Name == s.name(name) })
	require.GreaterOrEqual(s, i, 0, "no group %s", name)
	return page.Items[i]
}

// join reads the orders topic in a group, as another program would.
func (s *system) join(group, clientID string, opts ...kgo.Opt) *kgo.Client {
	return s.kafka(append([]kgo.Opt{
		kgo.ConsumerGroup(s.name(group)), kgo.ClientID(clientID), kgo.ConsumeTopics(s.name("orders")), kgo.Balancers(kgo.RangeBalancer()),
	}, opts...)...)
}

func (s *system) consume(client *kgo.Client, count int) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	for count > 0 {
		fetches := client.PollFetches(ctx)
		require.NoError(s, fetches.Err())
		count -= fetches.NumRecords()
	}
	require.Zero(s, count)
	require.NoError(s, client.CommitUncommittedOffsets(ctx))
}

// tables is all that a rewind must leave as it is.
func (s *system) tables() []string {
	return query[string](s, `
		SELECT o::text FROM orders o UNION ALL SELECT l::text FROM dead_letters l UNION ALL SELECT e::text FROM dead_letter_events e
		UNION ALL SELECT (sum(confirmed), sum(review), sum(declined))::text FROM order_counts ORDER BY 1`)
}

// verdicts is the distinct events on the decided topic.
func (s *system) verdicts() (events []string) {
	for _, r := range s.records("orders.decided") {
		events = append(events, string(r.Value))
	}
	slices.Sort(events)
	return slices.Compact(events)
}

func TestRewindingTheScoringGroupChangesNothing(t *testing.T) {
	s, n := running(t)
	s.refuse("cursed")
	n.post("/orders/batch", lines(300, `{"customer":"c%d","price":1,"ip":"203.0.113.7"}`)+
		lines(2, `{"id":"cursed%d","customer":"x","price":1,"ip":"203.0.113.7","product":"cursed"}`))
	s.produce(record("k", "not an order"), record("k", `{"customer":"no id","price":6000,"ip":"203.0.113.7"}`))
	n.settle(301, 3)
	s.stopRefusing()
	n.cli("dlq", "discard", fmt.Sprint(n.letters("error=trigger")[0].ID))
	tables, verdicts := s.tables(), s.verdicts()

	rewind := []string{"groups", "seek", s.name("order-processors"), "--to=start"}
	assert.Contains(t, s.exits(1, n.overHTTP(), rewind...), "is running; first stop its members: sluice on ")
	require.NoError(t, n.Stop())
	require.NoError(t, s.redisClient().FlushAll(t.Context()).Err())
	assert.Contains(t, s.exits(0, s.kafkaOnly(), append(rewind, "--dry-run")...), "Nothing was changed")
	assert.Zero(t, s.group(s.kafkaOnly(), "order-processors").Lag)
	s.exits(0, s.kafkaOnly(), rewind...)
	assert.Equal(t, 304, s.group(s.kafkaOnly(), "order-processors").Lag)

	n = s.serve()
	n.settle(301, 2)
	assert.Len(t, s.records("orders.decided"), 2*301, "each order was handled again")
	assert.Equal(t, verdicts, s.verdicts())
	assert.Equal(t, tables, s.tables())
	assert.Len(t, s.records("dead-letters"), 3)
	assert.Equal(t, json.Number("302"), n.score(`"customer":"z","price":1,"ip":"203.0.113.7"`).Features["ip_orders"])
	n.cli("verify")
}

func TestSkippingAcceptedOrdersTakesAFlagAndShowsInVerify(t *testing.T) {
	s, n := running(t)
	n.post("/orders/batch", lines(30, `{"customer":"c%d","price":1}`))
	n.settle(30, 0)
	require.NoError(t, n.Stop())
	api := s.serve("--roles=api")
	api.post("/orders", `{"id":"skipped","customer":"c1","price":1}`)

	forward := []string{"groups", "seek", s.name("order-processors"), "--to=end"}
	for _, program := range []rig.Program{api.overHTTP(), s.kafkaOnly()} {
		assert.Contains(t, s.exits(1, program, forward...), "--allow-skip")
		assert.Contains(t, s.exits(1, program, append(forward, "--dry-run")...), "would skip 1 ")
	}
	api.cli("verify")
	s.exits(0, api.overHTTP(), append(forward, "--allow-skip")...)
	assert.Regexp(t, `lost_record .* order "skipped"`, s.exits(1, api.program, "verify", "--repair"))

	s.exits(0, api.overHTTP(), "groups", "seek", s.name("order-processors"), "--to=1h")
	s.serve().settle(31, 0)
	api.cli("verify")
}

func TestAnotherGroupGetsEveryOrderAndCanBeMoved(t *testing.T) {
	s, n := running(t)
	day := time.Now().UTC().Truncate(24 * time.Hour).Add(-48 * time.Hour)
	for i := range 4 { // all in partition 0, an hour apart
		r := &kgo.Record{Value: []byte(alice), Timestamp: day.Add(time.Duration(i) * time.Hour)}
		require.NoError(t, s.kafka(kgo.RecordPartitioner(kgo.ManualPartitioner())).ProduceSync(t.Context(), r).FirstErr())
	}
	n.settle(4, 0)
	rebalances := strings.Count(n.Log(), `"lost partitions","group":"`+s.name("order-processors")+`"`)
	reader := s.join("analytics/eu", "reader\x1b[2J")
	n.post("/orders/batch", lines(100, `{"customer":"c%d","price":1}`))
	s.consume(reader, 104)
	n.settle(104, 0)
	assert.Equal(t, rebalances, strings.Count(n.Log(), `"lost partitions","group":"`+s.name("order-processors")+`"`))

	group := s.group(n.overHTTP(), "analytics/eu")
	assert.Equal(t, group, s.group(s.kafkaOnly(), "analytics/eu"))
	assert.False(t, group.Own || group.Members[0].Foreign)
	assert.Equal(t, map[string][]int{s.name("orders"): {0, 1, 2}}, group.Members[0].Assigned)
	assert.Contains(t, s.exits(0, n.overHTTP(), "groups"), `reader\x1b[2J on `)
	seek := func(code int, flags ...string) string {
		return s.exits(code, n.overHTTP(), append([]string{"groups", "seek", s.name("analytics/eu")}, flags...)...)
	}
	assert.Contains(t, seek(1, "--to=start"), `reader\x1b[2J on `)
	reader.Close()

	for to, want := range map[string]int{
		"start": 0, "0": 0, "3": 3, "end": group.Partitions[0].Next, "1960-01-01": 0,
		day.Add(90 * time.Minute).Format(time.RFC3339): 2, "2999-01-01": group.Partitions[0].Next,
	} {
		seek(0, "--to="+to, "--partition=0")
		moved := s.group(s.kafkaOnly(), "analytics/eu")
		assert.Equal(t, want, moved.Partitions[0].Next, to)
		assert.Equal(t, group.Partitions[1:], moved.Partitions[1:])
	}
	assert.Contains(t, seek(1, "--to=9999"), "outside partition 0")
	assert.Contains(t, seek(1, "--to=soon"), "must be start, end")
	assert.Contains(t, seek(1, "--to=end", "--partition=3"), "no partition 3")
	assert.Contains(t, seek(1, "--to=1h", "--topic=nowhere"), "does not exist")
	assert.Contains(t, s.exits(1, s.kafkaOnly(), "groups", "seek", s.name("new"), "--to=end"), "has no offsets")
	s.exits(0, s.kafkaOnly(), "groups", "seek", s.name("new"), "--to=start", "--topic="+s.name("orders"))
	assert.Equal(t, 104, s.group(s.kafkaOnly(), "new").Lag)
	assert.Contains(t, s.exits(1, s.kafkaOnly(), "groups", "--url=127.0.0.1:1"), "cannot reach Sluice", "a typed --url wins")
}

func TestAGroupOfTheNewProtocolIsShownAndMoved(t *testing.T) {
	s, n := running(t)
	n.post("/orders/batch", lines(30, `{"customer":"c%d","price":1}`))
	reader := s.join("modern", "reader", kgo.ServerSideBalancer())
	s.consume(reader, 30)
	group := s.group(s.kafkaOnly(), "modern")
	require.Equal(t, "consumer", group.Type)
	assert.Equal(t, map[string][]int{s.name("orders"): {0, 1, 2}}, group.Members[0].Assigned)
	rewind := []string{"groups", "seek", s.name("modern"), "--to=start"}
	assert.Contains(t, s.exits(1, s.kafkaOnly(), rewind...), "reader on ")
	reader.Close()
	s.exits(0, s.kafkaOnly(), rewind...)
	assert.Equal(t, 30, s.group(s.kafkaOnly(), "modern").Lag)
}

func TestAForeignMemberOfSluicesGroupIsReported(t *testing.T) {
	s, n := running(t)
	n.score(`"customer":"a","price":1`)
	series := `sluice_group_foreign_members{group="` + s.name("order-processors") + `"}`
	intruder := s.join("order-processors", "intruder")
	eventually(t, "the metric shows it", func() bool { return n.metric(series) == 1 })
	assert.Regexp(t, `"level":"ERROR","msg":"a foreign client .*"client_id":"intruder"`, n.Log())
	assert.Contains(t, s.exits(0, s.kafkaOnly(), "groups"), "FOREIGN MEMBER intruder on ")
	for _, m := range s.group(n.overHTTP(), "order-processors").Members {
		assert.Equal(t, m.ClientID == "intruder", m.Foreign)
	}
	intruder.Close()
	eventually(t, "the metric falls", func() bool { return n.metric(series) == 0 })
	assert.Equal(t, 1, strings.Count(n.Log(), "a foreign client"))
}

// trickle posts batches from one address until stop is called, which returns how many orders were accepted.
func (n *node) trickle(size int, pause time.Duration) (stop func() int) {
	var stopped atomic.Bool
	total := make(chan int, 1)
	go func() {
		sent := 0
		for ; !stopped.Load(); time.Sleep(pause) {
			r, err := n.try("POST", "/orders/batch",
				lines(size, `{"customer":"c%d","price":1,"ip":"203.0.113.7","created_at":"2026-01-01T00:00:00Z"}`))
			var reply batchJSON
			if err != nil || json.Unmarshal(r.body, &reply) != nil {
				break
			}
			sent += reply.Accepted
		}
		total <- sent
	}()
	return func() int { stopped.Store(true); return <-total }
}

func TestAddingPartitionsUnderLoadKeepsEveryPromise(t *testing.T) {
	s, n := running(t)
	s.serve("--roles=score")
	n.score(`"customer":"a","price":1,"ip":"203.0.113.7","created_at":"2026-01-01T00:00:00Z"`)
	stop := n.trickle(30, 100*time.Millisecond)
	admin := kadm.NewClient(s.kafka(kgo.MetadataMinAge(10 * time.Millisecond)))
	grown, err := admin.UpdatePartitions(t.Context(), 7, s.name("orders"), s.name("orders.decided"))
	require.NoError(t, err)
	require.NoError(t, grown.Error())
	eventually(t, "the new partitions are in use", func() bool {
		ends, _ := admin.ListEndOffsets(t.Context(), s.name("orders"), s.name("orders.decided")) // an error shows as no offsets
		return ends[s.name("orders")][6].Offset > 0 && ends[s.name("orders.decided")][6].Offset > 0
	})
	total := 1 + stop()
	n.settle(total, 0)
	assert.Equal(t, upTo(total), query[int](s, `SELECT (features->>'ip_orders')::int FROM orders ORDER BY 1`))
	assert.Len(t, s.verdicts(), total)
	n.cli("verify")
}
