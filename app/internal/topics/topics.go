// Package topics creates Sluice's Kafka topics, and checks that their settings lose no record.
package topics

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"sluice/app/internal/config"
	"sluice/app/internal/kafka"
	"sluice/middleware/fault"
	"sluice/middleware/health"
)

// CheckPause is the time between two calls of Check.
const CheckPause = 5 * time.Second

// Manager looks after the topics of one installation. It checks only Sluice's own six:
// those of a program's handlers may belong to others, who may have reason to compact them.
type Manager struct {
	Admin  *kafka.Admin
	Topics config.Topics
	Log    *slog.Logger
}

// Prepare creates those of Sluice's and the handlers' topics that are missing, and refuses one that would lose records.
func (m Manager) Prepare(ctx context.Context, handlerTopics []string) error {
	c := m.Topics
	topics := []kafka.Topic{
		{Name: c.DeadLettersTopic, Partitions: c.Partitions, Retention: c.Retention, MaxBytes: kafka.MaxDeadLetterBytes},
		{Name: c.ReplaysTopic, Partitions: c.Partitions, Retention: c.Retention, MaxBytes: kafka.MaxDeadLetterBytes},
		{Name: c.AuditTopic, Partitions: c.Partitions}, // for ever, so that the trail survives a stopped worker and a restore
	}
	for _, name := range handlerTopics {
		if !slices.ContainsFunc(topics, func(t kafka.Topic) bool { return t.Name == name }) {
			topics = append(topics, kafka.Topic{Name: name, Partitions: c.Partitions, Retention: c.Retention})
		}
	}
	if err := m.Admin.EnsureTopics(ctx, topics...); err != nil {
		return err
	}
	compacted, err := m.Admin.Compacted(ctx, c.Names()...)
	switch {
	case kafka.IsDenied(err):
		m.Log.Warn("checking the topics for compaction failed; it needs the ACL DescribeConfigs", "error", err)
		return nil
	case err != nil:
		return err
	case len(compacted) > 0:
		return fault.Permanent(errors.New(joinProblems(compacted)))
	}
	return m.setMissingRetention(ctx)
}

func joinProblems(byTopic map[string]string) string {
	return strings.Join(slices.Sorted(maps.Values(byTopic)), "; ")
}

// setMissingRetention gives a retention to the topics of dead letters and replays if they have none, or an erased
// payload would stay there for ever. A topic that would lose an unread record by that is left until a later start.
func (m Manager) setMissingRetention(ctx context.Context) error {
	c := m.Topics
	retentions, err := m.Admin.Retentions(ctx, c.DeadLettersTopic, c.ReplaysTopic)
	if err != nil {
		return err
	}
	groups := map[string]string{
		c.DeadLettersTopic: c.GroupOf(config.RoleDeadLetters),
		c.ReplaysTopic:     c.Group + config.ReplaysSuffix,
	}
	for topic, group := range groups {
		if retentions[topic] > 0 {
			continue
		}
		backlog, err := m.Admin.Backlog(ctx, group, topic)
		if err != nil {
			return err
		}
		if !backlog.Oldest.IsZero() && time.Since(backlog.Oldest) > c.Retention/2 {
			continue
		}
		if err := m.Admin.SetRetention(ctx, topic, c.Retention); err != nil {
			m.Log.Warn("this topic keeps erased payloads for ever; set its retention.ms with kafka-configs.sh --alter",
				"topic", topic, "retention_ms", c.Retention.Milliseconds(), "error", err)
		}
	}
	return nil
}

// Check is a chore. It fails while a topic is compacted, and replicates those that were made for fewer brokers.
func (m Manager) Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	problems, err := m.Admin.Compacted(ctx, m.Topics.Names()...)
	if kafka.IsDenied(err) {
		return nil // it was logged at the start
	}
	if err != nil {
		return err
	}
	underReplicated, err := m.Admin.UnderReplicated(ctx, m.Topics.Names()...)
	if err != nil {
		return err
	}
	for _, topic := range underReplicated {
		err := m.Admin.Replicate(ctx, topic)
		switch {
		case kafka.IsDenied(err):
			problems[topic] = fmt.Sprintf("topic %s would lose records with one broker; give it 3 replicas and min.insync.replicas=2", topic)
		case err != nil:
			return fmt.Errorf("replicate topic %s: %w", topic, err)
		}
	}
	if len(problems) > 0 {
		return health.Problem(joinProblems(problems))
	}
	return nil
}
