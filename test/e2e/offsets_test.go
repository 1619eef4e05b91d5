package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestReplaysDoNotRunAgainWhenOffsetsExpire(t *testing.T) {
	s, n := running(t)
	s.refuse("cursed")
	for _, id := range []string{"discarded", "open", "stored"} {
		s.produce(record("k", fmt.Sprintf(`{"id":%q,"customer":"a","price":1,"product":"cursed"}`, id)))
	}
	n.settle(0, 3)
	letterOf := func(id string) string {
		return query[string](s, `SELECT id FROM dead_letters WHERE order_id = $1`, id)[0]
	}
	n.cli("dlq", "replay", "--all")
	s.awaitCount(3, `dead_letters WHERE state = 'open' AND replays = 1`)
	n.cli("dlq", "discard", letterOf("discarded"))
	s.stopRefusing()
	n.cli("dlq", "replay", letterOf("stored"))
	n.settle(1, 1)
	caughtUp := func() bool { return s.group(s.kafkaOnly(), "order-processors.replays").Lag == 0 }
	eventually(t, "the replays are finished", caughtUp)
	require.NoError(t, n.Stop())

	s.expireOffsets("order-processors", "order-processors.replays", "order-processors.dead-letters")
	require.NoError(t, s.redisClient().FlushAll(t.Context()).Err())
	n = s.serve()
	eventually(t, "the replays are read again", func() bool {
		return len(s.group(s.kafkaOnly(), "order-processors.replays").Partitions) > 0 && caughtUp()
	})
	n.settle(1, 1)
	assert.Equal(t, []string{"stored"}, query[string](s, `SELECT id FROM orders`))
	assert.Len(t, s.records("orders.decided"), 1, "the replay that succeeded did not run again")

	n.cli("dlq", "replay", letterOf("discarded"))
	n.settle(2, 1)
}

func TestATransactionalProducerLeavesNoLag(t *testing.T) {
	s, n := running(t)
	producer := s.kafka(kgo.TransactionalID(s.name("shop")), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	for _, step := range []struct {
		partition int32
		outcome   kgo.TransactionEndTry
	}{{0, kgo.TryCommit}, {1, kgo.TryCommit}, {1, kgo.TryAbort}, {2, kgo.TryAbort}} {
		require.NoError(t, producer.BeginTransaction())
		require.NoError(t, producer.ProduceSync(t.Context(), &kgo.Record{Partition: step.partition, Value: []byte(alice)}).FirstErr())
		require.NoError(t, producer.EndTransaction(t.Context(), step.outcome))
	}
	eventually(t, "the group has passed the markers", func() bool {
		passed := 0
		for _, p := range s.group(s.kafkaOnly(), "order-processors").Partitions {
			passed += p.Next
		}
		return passed == 8
	})
	assert.Equal(t, 2, n.settle(2, 0).Orders)
	assert.Zero(t, s.verify(0, s.program).Checked["in_flight"])
}
