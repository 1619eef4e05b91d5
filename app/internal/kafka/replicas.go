package kafka

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// UnderReplicated returns the topics that were made for a cluster of one or two brokers, once it has three.
// They are known by a min.insync.replicas of 1 that is set on the topic itself.
func (a *Admin) UnderReplicated(ctx context.Context, topics ...string) ([]string, error) {
	meta, err := a.metadata(ctx)
	if err != nil || len(meta.Brokers) < wantReplicas {
		return nil, err
	}
	settings, err := a.setting(ctx, minInSync, topics)
	return slices.DeleteFunc(slices.Clone(topics), func(topic string) bool {
		setting := settings[topic]
		return setting.Source != kmsg.ConfigSourceDynamicTopicConfig || setting.MaybeValue() != "1"
	}), err
}

// Replicate takes the next step towards three replicas of a topic, of which two must be in sync. It adds
// the replicas first, and raises min.insync.replicas in a later call, when doing so refuses no write.
func (a *Admin) Replicate(ctx context.Context, topic string) error {
	meta, err := a.metadata(ctx, topic)
	if err != nil {
		return err
	}
	var additions kadm.AlterPartitionAssignmentsReq
	partitions := meta.Topics[0].Partitions
	inSync := len(partitions) > 0
	for _, p := range partitions {
		if replicas := addReplicas(p.Replicas, meta.Brokers, int(p.Partition)); len(replicas) > len(p.Replicas) {
			additions.Assign(topic, p.Partition, replicas)
		}
		inSync = inSync && len(p.ISR) >= wantReplicas
	}
	if len(additions) > 0 {
		assigned, err := a.admin.AlterPartitionAssignments(ctx, additions)
		if err != nil {
			return err
		}
		return assigned.Error()
	}
	if !inSync {
		return nil
	}
	return a.alter(ctx, topic, minInSync, wantInSync)
}

// addReplicas fills a partition's replicas up to three, from other racks where it can. The
// partitions start at different brokers, and every process makes the same choice.
func addReplicas(replicas []int32, brokers []kmsg.MetadataResponseBroker, partition int) []int32 {
	brokers = slices.SortedFunc(slices.Values(brokers), func(a, b kmsg.MetadataResponseBroker) int { return int(a.NodeID - b.NodeID) })
	first := partition % len(brokers)
	brokers = slices.Concat(brokers[first:], brokers[:first])
	replicas = slices.Clone(replicas)
	rackInUse := func(rack *string) bool {
		return rack != nil && slices.ContainsFunc(brokers, func(b kmsg.MetadataResponseBroker) bool {
			return b.Rack != nil && *b.Rack == *rack && slices.Contains(replicas, b.NodeID)
		})
	}
	for _, anyRack := range []bool{false, true} {
		for _, b := range brokers {
			if len(replicas) < wantReplicas && !slices.Contains(replicas, b.NodeID) && (anyRack || !rackInUse(b.Rack)) {
				replicas = append(replicas, b.NodeID)
			}
		}
	}
	return replicas
}
