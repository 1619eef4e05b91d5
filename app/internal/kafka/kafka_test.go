package kafka

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/test/servers"
)

func TestMain(m *testing.M) { servers.Main(m) }

var quiet = slog.New(slog.DiscardHandler)

// fixture is one topic, and a group of the same name.
type fixture struct {
	*testing.T
	cfg   Config
	topic string
	admin *Admin
}

func newFixture(t *testing.T, partitions int32, brokers ...string) *fixture {
	if brokers == nil {
		t.Parallel()
		brokers = servers.Kafka(t)
	}
	f := &fixture{T: t, cfg: Config{Brokers: brokers}, topic: rand.Text()}
	var err error
	f.admin, err = NewAdmin(f.cfg)
	require.NoError(t, err)
	t.Cleanup(f.admin.Close)
	f.eventually(func() bool {
		return f.admin.EnsureTopics(t.Context(), Topic{Name: f.topic, Partitions: partitions}) == nil
	})
	return f
}

func (f *fixture) eventually(holds func() bool) {
	f.Helper()
	require.Eventually(f, holds, 2*time.Minute, 20*time.Millisecond)
}

func (f *fixture) client(opts ...kgo.Opt) *kgo.Client {
	client, err := f.cfg.Client(append(opts, kgo.DefaultProduceTopic(f.topic))...)
	require.NoError(f, err)
	f.Cleanup(client.Close)
	return client
}

// produce writes count records whose values are their numbers.
func (f *fixture) produce(count int, key func(int) string, opts ...kgo.Opt) {
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = kgo.KeyStringRecord(key(i), fmt.Sprint(i))
	}
	require.NoError(f, f.client(opts...).ProduceSync(f.Context(), records...).FirstErr())
}

func ownKey(i int) string { return fmt.Sprint(i) }

func (f *fixture) publisher() *Publisher {
	p, err := NewPublisher(f.cfg)
	require.NoError(f, err)
	f.Cleanup(func() { _ = p.Close() })
	return p
}

// consume runs a member of the group until the test ends or stop is called.
func (f *fixture) consume(handle func(context.Context, consumer.Record) error) (stop func()) {
	subscriber, err := NewSubscriber(f.cfg, f.topic, quiet)
	require.NoError(f, err)
	router := message.NewDefaultRouter(nil)
	router.AddConsumerHandler("test", f.topic, subscriber, func(msg *message.Message) error {
		return handle(msg.Context(), consumer.Deliveries(msg)[0].Record)
	})
	go func() { assert.NoError(f, router.Run(context.Background())) }()
	<-router.Running()
	stop = func() { assert.NoError(f, router.Close()) }
	f.Cleanup(stop)
	return stop
}

func (f *fixture) awaitLag(want int64) {
	f.Helper()
	f.eventually(func() bool {
		lag, err := f.admin.Lag(f.Context(), f.topic, f.topic)
		return err == nil && lag == want
	})
}

func TestAKeysRecordsStayInOrderFromTheOldest(t *testing.T) {
	f := newFixture(t, 3)
	f.produce(5000, func(i int) string { return fmt.Sprint(i % 50) }, kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	var mu sync.Mutex
	seen := map[string][]string{}
	f.consume(func(_ context.Context, r consumer.Record) error {
		mu.Lock()
		defer mu.Unlock()
		seen[string(r.Key)] = append(seen[string(r.Key)], string(r.Payload))
		return nil
	})
	f.awaitLag(0)
	mu.Lock()
	defer mu.Unlock()
	for i := range 5000 {
		require.Equal(t, fmt.Sprint(i), seen[fmt.Sprint(i%50)][i/50])
	}
}

func TestAStuckRecordHoldsBackTheCommitAndBoundsMemoryButDelaysNoOtherKey(t *testing.T) {
	f := newFixture(t, 1)
	const stuck, total = 10, 3 * maxInFlight
	f.produce(total, ownKey)
	var handled atomic.Int64
	stop := f.consume(func(ctx context.Context, r consumer.Record) error {
		if r.Offset == stuck {
			<-ctx.Done()
			return ctx.Err()
		}
		handled.Add(1)
		return nil
	})
	f.eventually(func() bool { return handled.Load() >= maxInFlight-1 })
	stop()
	assert.Less(t, handled.Load(), int64(stuck+maxInFlight+consumer.DefaultMaxBatch))
	f.awaitLag(total - stuck)
}

func TestAFailingRecordDoesNotHoldUpARebalance(t *testing.T) {
	f := newFixture(t, 2)
	f.produce(20, ownKey)
	var failures, byNewcomer atomic.Int64
	stop := f.consume(func(context.Context, consumer.Record) error { failures.Add(1); return errors.New("no") })
	f.eventually(func() bool { return failures.Load() >= 20 })
	f.consume(func(context.Context, consumer.Record) error { byNewcomer.Add(1); return nil })
	f.eventually(func() bool { return byNewcomer.Load() > 0 })

	// Had the old owner not let go, the broker would have thrown it out.
	groups, err := f.admin.admin.DescribeGroups(t.Context(), f.topic)
	require.NoError(t, err)
	assert.Len(t, groups[f.topic].Members, 2)
	stop()
	f.awaitLag(0)
	assert.EqualValues(t, 20, byNewcomer.Load(), "nothing that failed was committed")
}

func TestAnOffsetOutOfRangeRestartsAtTheOldest(t *testing.T) {
	f := newFixture(t, 1)
	f.produce(5, ownKey)
	var offsets kadm.Offsets
	offsets.AddOffset(f.topic, 0, 1000, -1)
	f.eventually(func() bool { return f.admin.admin.CommitAllOffsets(t.Context(), f.topic, offsets) == nil })
	f.awaitLag(5)
	var handled atomic.Int64
	f.consume(func(context.Context, consumer.Record) error { handled.Add(1); return nil })
	f.eventually(func() bool { return handled.Load() == 5 })
	f.eventually(func() bool {
		committed, err := f.admin.admin.FetchOffsets(t.Context(), f.topic)
		return err == nil && committed[f.topic][0].At == 5
	})
}

func TestAbortedRecordsAreNotDelivered(t *testing.T) {
	f := newFixture(t, 1)
	client := f.client(kgo.TransactionalID(f.topic))
	for _, outcome := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		require.NoError(t, client.BeginTransaction())
		require.NoError(t, client.ProduceSync(t.Context(), kgo.KeyStringRecord("k", fmt.Sprint(outcome))).FirstErr())
		require.NoError(t, client.EndTransaction(t.Context(), outcome))
	}
	values := make(chan string, 2)
	stop := f.consume(func(_ context.Context, r consumer.Record) error { values <- string(r.Payload); return nil })
	assert.Equal(t, fmt.Sprint(kgo.TryCommit), <-values)
	stop()
	assert.Empty(t, values)
}

func TestKeysArePartitionedAsJavaDoesAndAnOversizeRecordFailsAlone(t *testing.T) {
	f := newFixture(t, 7)
	var msgs []*message.Message
	for i := range 50 {
		msgs = append(msgs, consumer.NewMessage(t.Context(), fmt.Sprint("key", i), []byte(strings.Repeat("x", 60_000))))
	}
	msgs[25].Payload = make([]byte, MaxRecordBytes+1)
	for i, err := range f.publisher().PublishEach(f.topic, msgs...) {
		if i == 25 {
			assert.ErrorIs(t, err, fault.ErrTooLarge)
		} else {
			assert.NoError(t, err)
		}
	}
	java, client := kgo.StickyKeyPartitioner(nil).ForTopic(f.topic), f.client(kgo.ConsumeTopics(f.topic))
	for read := 0; read < 49; {
		for r := range client.PollFetches(t.Context()).RecordsAll() {
			read++
			assert.Equal(t, java.Partition(r, 7), int(r.Partition), string(r.Key))
			assert.Empty(t, r.Headers)
		}
	}
}

func TestPublishesAreBatchedAcknowledgedByAllAndEndWithTheirDeadline(t *testing.T) {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1)) // a broker whose requests can be seen and left unanswered
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	var requests atomic.Int64
	var silent atomic.Bool
	answer := make(chan struct{})
	cluster.ControlKey(kmsg.Produce.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		request := r.(*kmsg.ProduceRequest)
		var batch kmsg.RecordBatch
		assert.NoError(t, batch.ReadFrom(request.Topics[0].Partitions[0].Records))
		assert.EqualValues(t, -1, request.Acks)
		assert.GreaterOrEqual(t, batch.ProducerID, int64(0), "the producer is idempotent")
		requests.Add(1)
		if silent.Load() {
			cluster.SleepControl(func() { <-answer })
		}
		return nil, nil, false
	})
	f := newFixture(t, 1, cluster.ListenAddrs()...)
	p, msgs := f.publisher(), make([]*message.Message, 2000)
	defer close(answer)
	for i := range msgs {
		msgs[i] = consumer.NewMessage(t.Context(), "k", []byte("v"))
	}
	require.NoError(t, p.Publish(f.topic, msgs...))
	assert.Less(t, requests.Load(), int64(len(msgs)/2))

	silent.Store(true)
	err = p.Publish(f.topic, msgs[0])
	assert.True(t, fault.IsOutage(err))
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestPublishingGoesOnAfterATopicIsMadeAgain(t *testing.T) {
	f := newFixture(t, 2)
	p := f.publisher()
	publish := func() bool { return p.Publish(f.topic, consumer.NewMessage(t.Context(), "k", []byte("v"))) == nil }
	require.True(t, publish())
	_, err := f.admin.admin.DeleteTopic(t.Context(), f.topic)
	require.NoError(t, err)
	f.eventually(func() bool {
		_, err := f.admin.admin.CreateTopic(t.Context(), 2, 1, nil, f.topic)
		return err == nil
	})
	require.Eventually(t, publish, 30*time.Second, 100*time.Millisecond)
	f.awaitLag(1)
}

func TestThreeReplicasNeedTwoInSync(t *testing.T) {
	assert.Equal(t, "2", *Topic{}.settings(3)["min.insync.replicas"])
	assert.Equal(t, "1", *Topic{}.settings(1)["min.insync.replicas"])
	assert.Equal(t, "-1", *Topic{}.settings(1)["retention.ms"])
}
