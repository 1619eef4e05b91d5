package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Topic says how to create a topic that does not exist.
type Topic struct {
	Name       string
	Partitions int32
	Retention  time.Duration // zero keeps records for ever
	MaxBytes   int           // of a record; zero leaves the broker's limit
}

// EnsureTopics creates the topics that are missing, with up to three replicas.
// Those that exist are left as they are, so their owner may be someone else.
func (a *Admin) EnsureTopics(ctx context.Context, topics ...Topic) error {
	names := make([]string, len(topics))
	for i, topic := range topics {
		names[i] = topic.Name
	}
	meta, err := a.metadata(ctx, names...)
	if err != nil {
		return err
	}
	replicas := min(3, len(meta.Brokers))
	for _, found := range meta.Topics {
		if found.ErrorCode != kerr.UnknownTopicOrPartition.Code {
			continue
		}
		topic := topics[slices.Index(names, *found.Topic)]
		_, err := a.admin.CreateTopic(ctx, topic.Partitions, int16(replicas), topic.settings(replicas), topic.Name)
		if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return fmt.Errorf("topic %s does not exist, and creating it failed: %w", topic.Name, err)
		}
	}
	return a.Probe(ctx, names...)
}

func (t Topic) settings(replicas int) map[string]*string {
	settings := map[string]*string{
		"retention.ms": new("-1"),
		// With three replicas, "all" must never mean one.
		"min.insync.replicas": new(strconv.Itoa(max(1, replicas-1))),
	}
	if t.Retention > 0 {
		settings["retention.ms"] = new(strconv.FormatInt(t.Retention.Milliseconds(), 10))
	}
	if t.MaxBytes > 0 {
		settings["max.message.bytes"] = new(strconv.Itoa(t.MaxBytes))
	}
	return settings
}
