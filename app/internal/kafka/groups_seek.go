package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"sluice/middleware/fault"
)

// Refusal says why a group cannot be moved.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refusef(format string, args ...any) Refusal { return Refusal(fmt.Sprintf(format, args...)) }

// Seek asks for a stopped group to be moved.
type Seek struct {
	To         string  `json:"to" doc:"start, end, an offset, or an RFC 3339 time: the first record written at or after it."`
	Topic      string  `json:"topic,omitempty" doc:"By default, each topic that the group has an offset in."`
	Partitions []int32 `json:"partitions,omitempty" doc:"By default, all."`
	AllowSkip  bool    `json:"allow_skip,omitempty" doc:"Let one of Sluice's own groups move forward, past records that it has not handled."`
	DryRun     bool    `json:"dry_run,omitempty" doc:"Only say what would be done."`
}

// Moves answers a Seek.
type Moves struct {
	Group   string  `json:"group"`
	Moves   []Move  `json:"moves"`
	Done    bool    `json:"done"`
	Refusal Refusal `json:"refusal,omitempty" doc:"In a dry run: why the seek would be refused."`
}

// Move is the change in one partition.
type Move struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`

	metadata string
}

// Seek sets the offsets that a group reads next.
func (g Groups) Seek(ctx context.Context, name string, s Seek) (Moves, error) {
	m, err := g.seek(ctx, name, s)
	if _, refused := errors.AsType[Refusal](err); !refused {
		err = fault.Outage(fault.Kafka, err)
	}
	return m, err
}

func (g Groups) seek(ctx context.Context, name string, s Seek) (m Moves, err error) {
	m.Group = name
	described, err := g.Describe(ctx, name)
	if err != nil {
		return m, err
	}
	m.Moves, err = g.plan(ctx, name, s)
	if err != nil {
		return m, err
	}
	offsets, skipped := kadm.Offsets{}, int64(0)
	for _, move := range m.Moves {
		offsets.Add(kadm.Offset{Topic: move.Topic, Partition: move.Partition, At: move.To, LeaderEpoch: -1, Metadata: move.metadata})
		skipped += max(0, move.To-move.From)
	}
	switch {
	case len(described) > 0 && len(described[0].Members) > 0:
		m.Refusal = refuseRunning(described[0])
	case skipped > 0 && g.Own(name) && !s.AllowSkip:
		m.Refusal = refusef("this would skip %d records that Sluice has yet to handle, "+
			"and an accepted order among them would never be stored; add --allow-skip if you mean it", skipped)
	}
	if s.DryRun {
		return m, nil
	}
	if m.Refusal != "" {
		return m, m.Refusal
	}
	results, err := g.Admin.admin.CommitOffsets(ctx, name, offsets)
	if err == nil {
		err = results.Error()
	}
	if errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.RebalanceInProgress) {
		return m, refusef("a member has just joined group %s; stop it first", name)
	}
	m.Done = err == nil
	return m, err
}

func refuseRunning(group Group) Refusal {
	members := make([]string, len(group.Members))
	for i, m := range group.Members {
		members[i] = m.String()
	}
	return refusef("group %s is running; first stop its members: %s", group.Name, strings.Join(members, ", "))
}

func (g Groups) plan(ctx context.Context, name string, s Seek) (moves []Move, err error) {
	committed, err := g.Admin.committed(ctx, name)
	if err != nil {
		return nil, err
	}
	topics := slices.Sorted(maps.Keys(committed))
	if s.Topic != "" {
		topics = []string{s.Topic}
	}
	if len(topics) == 0 {
		return nil, refusef("group %s has no offsets; check its name, or give it some by naming a topic with --topic", name)
	}
	b, err := g.Admin.bounds(ctx, topics...)
	if err != nil {
		return nil, err
	}
	target, err := g.target(ctx, s.To, b, topics)
	if err != nil {
		return nil, err
	}
	for _, topic := range topics {
		partitions, err := b.position(topic, committed)
		if errors.Is(err, kerr.UnknownTopicOrPartition) {
			return nil, refusef("topic %s does not exist; name another with --topic", topic)
		} else if err != nil {
			return nil, err
		}
		for _, n := range s.Partitions {
			if n < 0 || int(n) >= len(partitions) {
				return nil, refusef("topic %s has no partition %d", topic, n)
			}
		}
		for _, p := range partitions {
			if len(s.Partitions) > 0 && !slices.Contains(s.Partitions, p.Partition) {
				continue
			}
			to, start := target(p), b.starts[topic][p.Partition].Offset
			if to < start || to > p.End {
				return nil, refusef("offset %d is outside partition %d of %s, which runs from %d to %d; choose partitions with --partition",
					to, p.Partition, topic, start, p.End)
			}
			move := Move{Topic: topic, Partition: p.Partition, From: p.Next, To: to}
			if g.Own(name) {
				move.metadata = noteSkipped(committed, topic, p.Partition, start)
			}
			moves = append(moves, move)
		}
	}
	return moves, nil
}

// target reads Seek.To.
func (g Groups) target(ctx context.Context, to string, b bounds, topics []string) (func(Partition) int64, error) {
	among := func(offsets kadm.ListedOffsets) func(Partition) int64 {
		return func(p Partition) int64 { return offsets[p.Topic][p.Partition].Offset }
	}
	offset, offsetErr := strconv.ParseInt(to, 10, 64)
	at, timeErr := time.Parse(time.RFC3339Nano, to)
	switch {
	case to == "start":
		return among(b.starts), nil
	case to == "end":
		return among(b.ends), nil
	case offsetErr == nil && len(topics) > 1:
		return nil, refusef("an offset needs one topic; choose among %s with --topic", strings.Join(topics, ", "))
	case offsetErr == nil:
		return func(Partition) int64 { return offset }, nil
	case timeErr == nil:
		// Kafka gives negative times other meanings.
		offsets, err := g.Admin.admin.ListOffsetsAfterMilli(ctx, max(0, at.UnixMilli()), topics...)
		if err == nil && !errors.Is(offsets.Error(), kerr.UnknownTopicOrPartition) {
			err = offsets.Error()
		}
		return among(offsets), err
	}
	return nil, refusef("cannot seek to %q: it must be start, end, an offset or a time", to)
}
