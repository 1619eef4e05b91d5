package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"sluice/middleware/fault"
)

// Groups shows and moves the cluster's consumer groups, whoever runs them.
type Groups struct {
	Admin *Admin
	// Own tells Sluice's groups from the rest.
	Own func(group string) bool
}

// Group is one consumer group.
type Group struct {
	Name       string      `json:"name"`
	Type       string      `json:"type" doc:"classic, consumer (KIP-848), or another that Kafka names."`
	State      string      `json:"state"`
	Own        bool        `json:"own" doc:"One of Sluice's groups."`
	Lag        int64       `json:"lag"`
	Members    []Member    `json:"members" nullable:"false"`
	Partitions []Partition `json:"partitions" nullable:"false"`
}

// Member is one client in a group.
type Member struct {
	ID       string             `json:"id"`
	ClientID string             `json:"client_id"`
	Host     string             `json:"host"`
	Foreign  bool               `json:"foreign" doc:"Another program in one of Sluice's groups. Sluice never sees the records that it takes."`
	Assigned map[string][]int32 `json:"assigned" doc:"Its partitions, by topic."`
}

func (m Member) String() string { return m.ClientID + " on " + m.Host }

// The types of group that keep offsets, and the state of one that does not exist.
const (
	classicType  = "classic"
	consumerType = "consumer"
	deadState    = "Dead"
)

// List returns every group that the account may see, by name.
func (g Groups) List(ctx context.Context) (_ []Group, err error) {
	defer func() { err = fault.Outage(fault.Kafka, err) }()
	listed, err := g.Admin.admin.ListGroups(ctx)
	if err != nil {
		return nil, err
	}
	var names []string
	all := []Group{}
	for name, l := range listed {
		if keepsOffsets(l) {
			names = append(names, name)
		} else {
			all = append(all, Group{Name: name, Type: l.GroupType, State: l.State, Members: []Member{}, Partitions: []Partition{}})
		}
	}
	groups, err := g.Describe(ctx, names...)
	if err == nil {
		err = g.addPartitions(ctx, groups)
	}
	all = append(all, groups...)
	slices.SortFunc(all, func(a, b Group) int { return cmp.Compare(a.Name, b.Name) })
	return all, err
}

// keepsOffsets is false for share and streams groups. Older brokers name no type.
func keepsOffsets(l kadm.ListedGroup) bool {
	return slices.Contains([]string{"", classicType, consumerType}, l.GroupType)
}

// Describe returns those of the groups that exist, with members but without partitions.
func (g Groups) Describe(ctx context.Context, names ...string) (groups []Group, err error) {
	if len(names) == 0 {
		return nil, nil // kadm would describe all
	}
	classic, err := g.Admin.admin.DescribeGroups(ctx, names...)
	if err != nil {
		return nil, err
	}
	withoutMembers := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return len(classic[name].Members) > 0 })
	groups, err = g.describeKIP848(ctx, withoutMembers)
	if err != nil {
		return nil, err
	}
	for _, newer := range groups {
		delete(classic, newer.Name)
	}
	for _, d := range classic.Sorted() {
		if d.State == deadState || errors.Is(d.Err, kerr.GroupIDNotFound) {
			continue
		}
		if d.Err != nil {
			return nil, fmt.Errorf("group %s: %w", d.Group, d.Err)
		}
		group := g.newGroup(d.Group, classicType, d.State)
		for _, m := range d.Members {
			assigned := kadm.TopicsSet{}
			if assignment, ok := m.Assigned.AsConsumer(); ok {
				for _, topic := range assignment.Topics {
					assigned.Add(topic.Topic, topic.Partitions...)
				}
			}
			group.add(m.MemberID, m.ClientID, m.ClientHost, assigned)
		}
		groups = append(groups, group)
	}
	return groups, nil
}

// describeKIP848 describes KIP-848 groups, which the classic request calls dead or empty.
// One of Sluice's own becomes such a group when a client of that protocol joins it.
func (g Groups) describeKIP848(ctx context.Context, names []string) (groups []Group, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	listed, err := g.Admin.admin.ListGroups(ctx)
	names = slices.DeleteFunc(names, func(name string) bool { return listed[name].GroupType != consumerType })
	if err != nil || len(names) == 0 {
		return nil, err
	}
	// Not kadm's call: it drops the topics' ids, and kfake sends nothing else.
	request := kmsg.NewPtrConsumerGroupDescribeRequest()
	request.Groups = names
	described, err := request.RequestWith(ctx, g.Admin.client)
	if err != nil {
		return nil, err
	}
	topics, err := g.Admin.admin.ListTopics(ctx)
	if err != nil {
		return nil, err
	}
	topicNames := map[kadm.TopicID]string{}
	for name, topic := range topics {
		topicNames[topic.ID] = name
	}
	for _, d := range described.Groups {
		if err := kerr.ErrorForCode(d.ErrorCode); errors.Is(err, kerr.GroupIDNotFound) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("group %s: %w", d.Group, err)
		}
		group := g.newGroup(d.Group, consumerType, d.State)
		for _, m := range d.Members {
			assigned := kadm.TopicsSet{}
			for _, topic := range m.Assignment.TopicPartitions {
				if name := cmp.Or(topic.Topic, topicNames[topic.TopicID]); name != "" {
					assigned.Add(name, topic.Partitions...)
				}
			}
			group.add(m.MemberID, m.ClientID, m.ClientHost, assigned)
		}
		groups = append(groups, group)
	}
	return groups, nil
}

func (g Groups) newGroup(name, kind, state string) Group {
	return Group{Name: name, Type: kind, State: state, Own: g.Own(name), Members: []Member{}, Partitions: []Partition{}}
}

func (g *Group) add(id, clientID, host string, assigned kadm.TopicsSet) {
	m := Member{ID: id, ClientID: clientID, Host: host, Foreign: g.Own && clientID != ClientID, Assigned: map[string][]int32{}}
	for topic, partitions := range assigned {
		m.Assigned[topic] = slices.Sorted(maps.Keys(partitions))
	}
	g.Members = append(g.Members, m)
}

// addPartitions covers each topic that a group has an offset in or is reading.
func (g Groups) addPartitions(ctx context.Context, groups []Group) error {
	if len(groups) == 0 {
		return nil
	}
	names := make([]string, len(groups))
	for i := range groups {
		names[i] = groups[i].Name
	}
	committed := g.Admin.admin.FetchManyOffsets(ctx, names...)
	topics := make([][]string, len(groups))
	for i, group := range groups {
		if err := committed[group.Name].Err; err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
			return fmt.Errorf("group %s: %w", group.Name, err)
		}
		delete(committed[group.Name].Fetched, deletedTopic)
		topics[i] = slices.Collect(maps.Keys(committed[group.Name].Fetched))
		for _, m := range group.Members {
			topics[i] = slices.AppendSeq(topics[i], maps.Keys(m.Assigned))
		}
	}
	b, err := g.Admin.bounds(ctx, sortedSet(slices.Concat(topics...))...)
	if err != nil {
		return err
	}
	for i := range groups {
		group := &groups[i]
		for _, topic := range sortedSet(topics[i]) {
			partitions, err := b.position(topic, committed[group.Name].Fetched)
			if err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) { // offsets can outlast their topic
				return err
			}
			group.Partitions = append(group.Partitions, partitions...)
		}
		for _, p := range group.Partitions {
			group.Lag += p.Lag
		}
	}
	return nil
}

func sortedSet(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
