package main

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// warmFor is about how long the JVM takes to compile the broker's busy paths on two cores.
// Until then it takes ten times the CPU for a request, from whichever contender goes first.
const warmFor = 30 * time.Second

// warmBroker writes and reads small and large batches, as a broker in use has.
func (b *bench) warmBroker(ctx context.Context) error {
	const topic = "warm-up"
	if _, err := b.admin.CreateTopic(ctx, 3, 1, nil, topic); err != nil {
		return err
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(b.kafka.Addrs()...), kgo.DefaultProduceTopic(topic), kgo.ConsumeTopics(topic),
		kgo.ConsumerGroup(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		return err
	}
	defer client.Close()
	go func() {
		for !client.PollFetches(ctx).IsClientClosed() && ctx.Err() == nil {
			continue
		}
	}()
	value := make([]byte, 500)
	for i, end := 0, time.Now().Add(warmFor); err == nil && time.Now().Before(end); i++ {
		records := make([]*kgo.Record, 1+i%2*(i%31))
		for j := range records {
			records[j] = kgo.KeySliceRecord([]byte{byte(i + j)}, value)
		}
		err = client.ProduceSync(ctx, records...).FirstErr()
	}
	_, deleteErr := b.admin.DeleteTopic(ctx, topic)
	return errors.Join(err, deleteErr)
}
