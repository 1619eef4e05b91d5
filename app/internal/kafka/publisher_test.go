package kafka

import (
	"context"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"sluice/middleware/consumer"
	"sluice/middleware/fault"
)

func TestASilentBrokerFailsOnlyItsOwnPartitions(t *testing.T) {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(2))
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	f := newFixture(t, 2, cluster.ListenAddrs()...)
	var msgs [2]*message.Message // by partition, which is also its broker
	for i, java := 0, kgo.StickyKeyPartitioner(nil).ForTopic(f.topic); msgs[0] == nil || msgs[1] == nil; i++ {
		partition := int32(java.Partition(kgo.KeyStringRecord(ownKey(i), ""), 2))
		msgs[partition] = consumer.NewMessage(t.Context(), ownKey(i), []byte("v"))
		require.NoError(t, cluster.MoveTopicPartition(f.topic, partition, partition))
	}
	p := f.publisher()
	require.NoError(t, p.Publish(f.topic, msgs[:]...))

	cluster.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		return nil, nil, cluster.CurrentNode() == 1
	})
	errs := p.PublishEach(f.topic, msgs[:]...)
	assert.NoError(t, errs[0])
	assert.True(t, fault.IsOutage(errs[1]))
}

func TestACallerWhoLeavesFailsNobodyElse(t *testing.T) {
	f := newFixture(t, 1)
	p := f.publisher()
	for i := range 200 {
		ctx, leave := context.WithCancel(t.Context())
		time.AfterFunc(time.Duration(i%40)*time.Microsecond, leave)
		_ = p.Publish(f.topic, consumer.NewMessage(ctx, "k", []byte("left")))
		require.NoError(t, p.Publish(f.topic, consumer.NewMessage(t.Context(), "k", []byte("stayed"))))
	}
}
