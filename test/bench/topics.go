package main

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/app/simulator"
)

func (b *bench) createTopics(ctx context.Context, end *cleanup, partitions int32, topics ...string) error {
	keepForEver := map[string]*string{"retention.ms": new("-1")} // the records have old timestamps
	created, err := b.admin.CreateTopics(ctx, partitions, 1, keepForEver, topics...)
	end.add(func() error {
		b.producer.PurgeTopicsFromClient(topics...)
		_, err := b.admin.DeleteTopics(context.Background(), topics...)
		return err
	})
	return errors.Join(err, created.Error())
}

// publish writes the orders as Sluice's API would have, each at its own created_at. So the rules take none for backdated.
func (b *bench) publish(ctx context.Context, topic string, orders []simulator.Sample) error {
	failure := kgo.AbortingFirstErrPromise(b.producer)
	for i := range orders {
		o := &orders[i].Order
		record := &kgo.Record{Topic: topic, Key: []byte(o.Customer), Value: o.AppendJSON(make([]byte, 0, 384)), Timestamp: o.CreatedAt}
		b.producer.Produce(ctx, record, failure.Promise())
	}
	return errors.Join(b.producer.Flush(ctx), failure.Err())
}

// published counts the topic's records.
func (b *bench) published(ctx context.Context, topic string) (n int, err error) {
	ends, err := b.admin.ListEndOffsets(ctx, topic)
	ends.Each(func(end kadm.ListedOffset) { n += int(max(0, end.Offset)) })
	return n, err
}

// backlog returns a topic with the workload's first n orders, which turns share.
func (b *bench) backlog(ctx context.Context, w workload, n int) (string, error) {
	return fixture(b, w.name+commas(n), func() (string, error) {
		orders, err := w.first(b, n)
		if err != nil {
			return "", err
		}
		topic := b.newName()
		if err := b.createTopics(ctx, &b.fixtures, 3, topic); err != nil {
			return "", err
		}
		return topic, b.publish(ctx, topic, orders)
	})
}
