package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

type lossJSON struct {
	ID, Records    int
	Group, Topic   string
	From           int    `json:"from_offset"`
	AcknowledgedBy string `json:"acknowledged_by"`
}

func (n *node) losses() []lossJSON { return get[pageJSON[lossJSON]](n, "/losses").Items }

// lost counts the records that a group has lost, and that nobody has acknowledged.
func (n *node) lost(group string) (records int) {
	for _, l := range n.losses() {
		if l.Group == n.system.name(group) {
			records += l.Records
		}
	}
	return records
}

func (n *node) readyMentions(text string) bool {
	return strings.Contains(string(n.do(http.MethodGet, "/ready", "").body), text)
}

// deleteRecords empties a topic, as retention would.
func (s *system) deleteRecords(topic string) {
	s.Helper()
	admin := kadm.NewClient(s.kafka())
	ends, err := admin.ListEndOffsets(s.Context(), s.name(topic))
	require.NoError(s, err)
	deleted, err := admin.DeleteRecords(s.Context(), ends.Offsets())
	require.NoError(s, err)
	require.NoError(s, deleted.Error())
}

// expireOffsets has Kafka forget stopped groups, as it does after offsets.retention.minutes.
func (s *system) expireOffsets(groups ...string) {
	s.Helper()
	admin := kadm.NewClient(s.kafka())
	for _, group := range groups {
		eventually(s.T, group+" is deleted", func() bool {
			_, err := admin.DeleteGroup(s.Context(), s.name(group))
			return err == nil
		})
	}
}

// produceOrders writes to partition 0.
func (s *system) produceOrders(count int) {
	s.Helper()
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = record(fmt.Sprint("c", i), fmt.Sprintf(`{"customer":"c%d","price":1}`, i))
	}
	require.NoError(s, s.kafka(kgo.RecordPartitioner(kgo.ManualPartitioner())).ProduceSync(s.Context(), records...).FirstErr())
}

func TestOrdersThatKafkaDeletedUnreadAreReportedUntilAcknowledged(t *testing.T) {
	s, n := running(t)
	s.produceOrders(3)
	n.settle(3, 0)
	require.NoError(t, n.Stop())
	s.produceOrders(5)
	s.deleteRecords("orders")
	s.expireOffsets("order-processors")
	assert.Contains(t, s.exits(1, s.program, "verify"), "5 records of "+s.name("orders")+"/0 (offsets 3 to 7)", "with no process running")

	n = s.serve()
	n.score(`"customer":"a","price":1`)
	n.settle(4, 0) // an uncommitted order would in time count as a backlog with no worker
	require.NoError(t, n.Kill())
	n = s.serve("--roles=api,audit")
	losses := n.losses()
	require.Len(t, losses, 1)
	assert.Equal(t, lossJSON{ID: losses[0].ID, Records: 5, From: 3, Group: s.name("order-processors"), Topic: s.name("orders")}, losses[0])
	eventually(t, "/ready names the loss", func() bool { return n.readyMentions("5 records of " + s.name("orders")) })
	assert.Equal(t, 200, n.do(http.MethodGet, "/ready", "").status)
	series := fmt.Sprintf("sluice_records_lost{group=%q,topic=%q}", s.name("order-processors"), s.name("orders"))
	eventually(t, "the metric counts the loss", func() bool { return n.metric(series) == 5 })
	assert.Len(t, s.verify(1, s.program, "--repair").named()["deleted_unread"], 1)
	assert.Regexp(t, `orders +0 +3 +7 +5 `, n.cli("losses"))

	assert.Contains(t, s.exits(1, n.program, "losses", "acknowledge", "999"), "no loss has the id 999")
	assert.Contains(t, n.cli("losses", "acknowledge", fmt.Sprint(losses[0].ID), "--note=sent again"), "Acknowledged 1 ")
	assert.Contains(t, n.cli("losses", "acknowledge", fmt.Sprint(losses[0].ID)), "Acknowledged 0 ")
	s.verify(0, s.program)
	eventually(t, "/ready is clear", func() bool { return !n.readyMentions("records of") })
	s.awaitCount(1, `audit.events WHERE action = 'loss.acknowledge'`)
	assert.Empty(t, n.losses())
	assert.NotEmpty(t, get[pageJSON[lossJSON]](n, "/losses?all=true").Items[0].AcknowledgedBy)
}

func TestALossShowsThoughTheGroupNeverRanOrWasMovedPastIt(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	api := s.serve("--roles=api")
	s.produceOrders(2)
	s.deleteRecords("orders")
	eventually(t, "the loss is found", func() bool { return api.lost("order-processors") == 2 })
	require.NoError(t, api.Stop())

	s.produceOrders(4)
	s.deleteRecords("orders")
	for range 2 {
		s.exits(0, s.kafkaOnly(), "groups", "seek", s.name("order-processors"), "--to=start", "--topic="+s.name("orders"))
	}
	api = s.serve("--roles=api")
	assert.Equal(t, 6, api.lost("order-processors"))

	api.cli("losses", "acknowledge", "--all", "--retire")
	s.produceOrders(1)
	s.deleteRecords("orders")
	assert.Empty(t, s.verify(0, api.overHTTP()).named()["deleted_unread"], "a retired group is not watched")
}

func TestARunningWorkerReportsExactlyWhatItMissed(t *testing.T) {
	s, n := running(t)
	s.produceOrders(3)
	n.settle(3, 0)
	require.NoError(t, syscall.Kill(n.PID(), syscall.SIGSTOP))
	for range 3 { // a fetch that was under way may still bring the first
		s.produceOrders(10)
	}
	s.deleteRecords("orders")
	require.NoError(t, syscall.Kill(n.PID(), syscall.SIGCONT))
	eventually(t, "the loss is found", func() bool { return n.lost("order-processors") > 0 })
	eventually(t, "the rest is scored", func() bool { return s.group(s.kafkaOnly(), "order-processors").Partitions[0].Next == 33 })
	assert.Equal(t, 33, n.lost("order-processors")+s.count("orders"))
}

func TestConfirmedOrdersWhoseVerdictWasDeletedAreHeldAndReleasedTogether(t *testing.T) {
	s, n := running(t)
	n.fund("a", "USD", "5000")
	n.score(`"id":"before any provider","customer":"a","price":1`)
	require.NoError(t, n.Stop())
	n = s.serve(byWallet)
	n.score(`"id":"paid","customer":"a","price":1`)
	n.paid("paid")
	require.NoError(t, n.Stop())

	n = s.serve("--roles=api,score,audit")
	for _, members := range []string{
		`"lost1","price":10`, `"lost2","price":20`, `"approved","price":1000`,
		`"history","price":3,"history":true`, `"declined","price":5000`, `"waiting","price":1000`,
	} {
		n.score(`"customer":"a","id":%s`, members)
	}
	expect[orderJSON](n, 200, n.post("/orders/approved/review", `{"decision":"approve"}`))
	eventually(t, "all is announced", func() bool { return len(s.records("orders.decided")) == 9 })
	eventually(t, "the outbox is empty", func() bool { return s.count("outbox") == 0 })
	require.NoError(t, n.Stop())
	s.deleteRecords("orders.decided")
	n = s.serve("--roles=api,score,audit")
	n.score(`"id":"ahead","customer":"a","price":100`)

	held := func() []string {
		return query[string](s, `SELECT order_id FROM payments.charges WHERE status = 'held' AND code = 'verdict_lost' ORDER BY 1`)
	}
	assert.Equal(t, 7, n.lost("order-processors.payments"))
	eventually(t, "the orders are held", func() bool { return len(held()) >= 3 })
	s.serve("--roles=payments", byWallet)
	n.paid("ahead")
	assert.Equal(t, []string{"approved", "lost1", "lost2"}, held())
	assert.Equal(t, "4899", n.balance("a"))
	assert.Regexp(t, `lost1 +held +verdict_lost`, n.cli("payments", "list", "--status=held"))

	expect[problemJSON](n, 422, n.post("/payments/resolve", `{"decision":"charge"}`))
	assert.Contains(t, n.cli("payments", "resolve", "charge", "--code=verdict_lost", "--dry-run"), "Would resolve 3 ")
	assert.Contains(t, s.exits(1, n.program, "payments", "resolve", "refused", "lost2", "paid"), "Resolved 1 ")
	assert.Contains(t, n.cli("payments", "resolve", "charge", "--code=verdict_lost"), "Resolved 2 ")
	assert.Contains(t, n.cli("payments", "resolve", "charge", "--code=verdict_lost"), "Resolved 0 ")
	assert.Equal(t, []json.Number{"10", "1000"}, []json.Number{n.paid("lost1").Amount, n.paid("approved").Amount})
	assert.Equal(t, "refused", n.paid("lost2").Status)
	assert.Equal(t, "3889", n.balance("a"))
	s.awaitCount(2, `audit.events WHERE action = 'payment.resolve'`)
}
