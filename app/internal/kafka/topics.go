package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"sluice/middleware/fault"
)

// With three replicas, of which two must have each record, a broker can fail and take nothing with it.
const wantReplicas, wantInSync = 3, 2

const (
	cleanupPolicy = "cleanup.policy"
	minInSync     = "min.insync.replicas"
	retentionMS   = "retention.ms"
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
	for _, found := range meta.Topics {
		if found.ErrorCode != kerr.UnknownTopicOrPartition.Code {
			continue
		}
		topic := topics[slices.Index(names, *found.Topic)]
		if err := a.create(ctx, topic); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return fmt.Errorf("topic %s does not exist, and creating it failed: %w", topic.Name, err)
		}
	}
	return a.Probe(ctx, names...)
}

// create lets the controller say how many replicas it can place. It also counts
// the brokers that are down, which metadata leaves out.
func (a *Admin) create(ctx context.Context, t Topic) error {
	for replicas := wantReplicas; ; replicas-- {
		_, err := a.admin.CreateTopic(ctx, t.Partitions, int16(replicas), t.settings(replicas), t.Name)
		if replicas == 1 || !errors.Is(err, kerr.InvalidReplicationFactor) {
			return err
		}
	}
}

// settings sets everything that can delete records, so that no default of the broker does.
func (t Topic) settings(replicas int) map[string]*string {
	settings := map[string]*string{
		cleanupPolicy:     new("delete"),
		retentionMS:       new("-1"),
		"retention.bytes": new("-1"),
		minInSync:         new(strconv.Itoa(max(1, replicas-1))),
	}
	if t.Retention > 0 {
		settings[retentionMS] = new(strconv.FormatInt(t.Retention.Milliseconds(), 10))
	}
	if t.MaxBytes > 0 {
		settings["max.message.bytes"] = new(strconv.Itoa(t.MaxBytes))
	}
	return settings
}

// setting returns one setting of each topic, by the topic's name.
func (a *Admin) setting(ctx context.Context, key string, topics []string) (map[string]kadm.Config, error) {
	described, err := a.admin.DescribeTopicConfigs(ctx, topics...)
	if err != nil {
		return nil, fault.Outage(fault.Kafka, err)
	}
	settings := map[string]kadm.Config{}
	for _, topic := range described {
		if topic.Err != nil {
			return nil, topicOutage(topic.Name, topic.Err)
		}
		if i := slices.IndexFunc(topic.Configs, func(c kadm.Config) bool { return c.Key == key }); i >= 0 {
			settings[topic.Name] = topic.Configs[i]
		}
	}
	return settings, nil
}

func (a *Admin) alter(ctx context.Context, topic, key string, value int64) error {
	altered, err := a.admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: key, Value: new(strconv.FormatInt(value, 10))}}, topic)
	if err == nil && altered[0].Err != nil {
		err = fmt.Errorf("set %s: %w", key, altered[0].Err)
	}
	return err
}

// SetRetention changes how long a topic keeps its records.
func (a *Admin) SetRetention(ctx context.Context, topic string, retention time.Duration) error {
	return a.alter(ctx, topic, retentionMS, retention.Milliseconds())
}

// Compacted returns a warning about each of the topics that Kafka compacts, by the topic's name.
func (a *Admin) Compacted(ctx context.Context, topics ...string) (map[string]string, error) {
	policies, err := a.setting(ctx, cleanupPolicy, topics)
	warnings := map[string]string{}
	for topic, setting := range policies {
		if policy := setting.MaybeValue(); strings.Contains(policy, "compact") {
			warnings[topic] = fmt.Sprintf("topic %s has cleanup.policy=%s, so Kafka deletes all but the newest record of each key; "+
				"set cleanup.policy=delete", topic, policy)
		}
	}
	return warnings, err
}

// IsDenied reports whether Kafka refused a request for lack of an ACL.
func IsDenied(err error) bool {
	return errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.ClusterAuthorizationFailed)
}
