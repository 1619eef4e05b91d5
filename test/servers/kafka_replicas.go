package servers

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Rebalance waits until every replica is in sync, and gives a restarted broker
// back the partitions that it led. Kafka would do that only after minutes.
func (c *KafkaCluster) Rebalance(ctx context.Context) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Addrs()...))
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		err = inSync(ctx, client)
		if err == nil {
			_, err = kadm.NewClient(client).ElectLeaders(ctx, kadm.ElectPreferredReplica, nil)
			if err == nil {
				return nil
			}
		}
		select {
		case <-time.After(250 * time.Millisecond):
		case <-ctx.Done():
			return errors.Join(err, ctx.Err())
		}
	}
}

func inSync(ctx context.Context, client *kgo.Client) error {
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client)
	if err != nil {
		return err
	}
	for _, topic := range metadata.Topics {
		for _, p := range topic.Partitions {
			if len(p.ISR) < len(p.Replicas) {
				return fmt.Errorf("topic %s, partition %d: %d of %d replicas are in sync", *topic.Topic, p.Partition, len(p.ISR), len(p.Replicas))
			}
		}
	}
	return nil
}
