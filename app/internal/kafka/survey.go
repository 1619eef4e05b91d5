package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"sluice/middleware/fault"
)

// Survey is where some topics end, and how far some groups have read.
type Survey struct {
	// Topics has each topic's partitions, as a group that has read nothing would find them.
	Topics map[string][]Partition
	// Groups has each group's place in its topic. One that has never run has no State.
	Groups map[string]Group
}

// Survey takes a few requests however many groups there are. Reads gives each group's topic, which must be one of topics.
func (g Groups) Survey(ctx context.Context, topics []string, reads map[string]string) (s Survey, err error) {
	defer func() { err = fault.Outage(fault.Kafka, err) }()
	names := slices.Collect(maps.Keys(reads))
	described, err := g.Describe(ctx, names...)
	if err != nil {
		return s, err
	}
	committed := g.Admin.admin.FetchManyOffsets(ctx, names...)
	b, err := g.Admin.bounds(ctx, topics...)
	if err != nil {
		return s, err
	}
	s = Survey{Topics: map[string][]Partition{}, Groups: map[string]Group{}}
	for _, topic := range topics {
		s.Topics[topic], err = b.position(topic, nil)
		if err != nil {
			return s, err
		}
	}
	for name, topic := range reads {
		group := g.newGroup(name, "", "")
		if i := slices.IndexFunc(described, func(d Group) bool { return d.Name == name }); i >= 0 {
			group = described[i]
		}
		if err := committed[name].Err; err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
			return s, fmt.Errorf("group %s: %w", name, err)
		}
		group.Partitions, err = b.position(topic, committed[name].Fetched)
		if err != nil {
			return s, err
		}
		for _, p := range group.Partitions {
			group.Lag += p.Lag
		}
		s.Groups[name] = group
	}
	return s, nil
}
