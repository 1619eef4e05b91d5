package main

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// warmBroker writes and reads small and large batches, so that the JVM compiles the broker's busy paths.
// That takes about 30 s on two cores. Until then a request costs ten times the CPU, which penalizes the first contender.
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
	for i, end := 0, time.Now().Add(b.WarmUp); err == nil && time.Now().Before(end); i++ {
		records := make([]*kgo.Record, 1+i%2*(i%31))
		for j := range records {
			records[j] = kgo.KeySliceRecord([]byte{byte(i + j)}, value)
		}
		err = client.ProduceSync(ctx, records...).FirstErr()
	}
	_, deleteErr := b.admin.DeleteTopic(ctx, topic)
	return errors.Join(err, deleteErr)
}
