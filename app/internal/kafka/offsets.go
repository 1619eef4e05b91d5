package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"sluice/middleware/consumer"
	"sluice/middleware/fault"
)

// GroupOffsets returns each group's place in every partition of the topic that reads gives it.
// A topic that does not exist is left out.
func (a *Admin) GroupOffsets(ctx context.Context, reads map[string]string) (all []consumer.GroupOffset, err error) {
	defer func() { err = fault.Outage(fault.Kafka, err) }()
	if len(reads) == 0 {
		return nil, nil
	}
	groups, topics := slices.Sorted(maps.Keys(reads)), sortedSet(slices.Collect(maps.Values(reads)))
	meta, err := a.metadata(ctx, topics...)
	if err != nil {
		return nil, err
	}
	topicIDs := map[string]string{}
	for _, topic := range meta.Topics {
		topicIDs[*topic.Topic] = uuid.UUID(topic.TopicID).String()
	}
	// In this order, a group that is seen stopped has committed all that it read below the starts.
	var b bounds
	b.starts, err = a.admin.ListStartOffsets(ctx, topics...)
	if err != nil {
		return nil, err
	}
	running, err := a.running(ctx, groups)
	if err != nil {
		return nil, err
	}
	committed := a.admin.FetchManyOffsets(ctx, groups...)
	b.ends, err = a.admin.ListEndOffsets(ctx, topics...)
	if err != nil {
		return nil, err
	}
	for _, group := range groups {
		topic, fetched := reads[group], committed[group]
		if err := errors.Join(fetched.Err, fetched.Fetched.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
			return nil, fmt.Errorf("group %s: %w", group, err)
		}
		partitions, err := b.position(topic, nil)
		if err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return nil, err
		}
		for _, p := range partitions {
			o := consumer.GroupOffset{
				Group: group, Topic: topic, Partition: p.Partition, TopicID: topicIDs[topic],
				Start: p.Next, Committed: consumer.NoOffset, Running: running[group],
			}
			at, found := fetched.Fetched.Lookup(topic, p.Partition)
			if found && at.At <= p.End {
				o.Committed, o.Skipped = at.At, readSkipped(at.Offset)
			}
			all = append(all, o)
		}
	}
	return all, nil
}

// running reports which groups have a member that is Sluice.
func (a *Admin) running(ctx context.Context, groups []string) (map[string]bool, error) {
	described, err := a.admin.DescribeGroups(ctx, groups...)
	running := map[string]bool{}
	for name, group := range described {
		if group.Err != nil && !errors.Is(group.Err, kerr.GroupIDNotFound) {
			return nil, fmt.Errorf("group %s: %w", name, group.Err)
		}
		running[name] = slices.ContainsFunc(group.Members, func(m kadm.DescribedGroupMember) bool { return m.ClientID == ClientID })
	}
	return running, err
}

// skippedFormat is the metadata of an offset that a seek moved past deleted records.
// A seek needs no database, so this is how the loss reaches the next process that has one.
const skippedFormat = "deleted unread: %d to %d"

func readSkipped(o kadm.Offset) consumer.OffsetRange {
	skipped := consumer.OffsetRange{Partition: o.Partition}
	if _, err := fmt.Sscanf(o.Metadata, skippedFormat, &skipped.From, &skipped.To); err != nil {
		return consumer.OffsetRange{}
	}
	return skipped
}

// noteSkipped returns the metadata for moving a group in a partition whose oldest offset is start.
func noteSkipped(committed kadm.OffsetResponses, topic string, partition int32, start int64) string {
	at, found := committed.Lookup(topic, partition)
	if !found {
		at.At = consumer.NoOffset
	}
	skipped := readSkipped(at.Offset)
	if at.At < start {
		if skipped.Len() == 0 {
			skipped.From = at.At
		}
		skipped.To = start
	}
	if skipped.To == 0 {
		return ""
	}
	return fmt.Sprintf(skippedFormat, skipped.From, skipped.To)
}
