package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sluice/app/internal/kafka"
	"sluice/middleware/health"
)

const topicsPause = 5 * time.Second

// names lists Sluice's own topics. Those of a program's handlers may belong to others, who may have reason to compact them.
func (t Topics) names() []string {
	return []string{t.OrdersTopic, t.DecidedTopic, t.PaymentsTopic, t.AuditTopic, t.DeadLettersTopic, t.ReplaysTopic}
}

// prepareTopics creates the topics that are missing, and refuses one that would lose records.
func (a *App) prepareTopics(ctx context.Context) error {
	c := a.cfg
	topics := []kafka.Topic{
		{Name: c.DeadLettersTopic, Partitions: c.Partitions, Retention: c.Retention, MaxBytes: kafka.MaxDeadLetterBytes},
		{Name: c.ReplaysTopic, Partitions: c.Partitions, Retention: c.Retention, MaxBytes: kafka.MaxDeadLetterBytes},
		{Name: c.AuditTopic, Partitions: c.Partitions}, // for ever, so that the trail survives a stopped worker and a restore
	}
	for _, h := range a.registered {
		for _, name := range append([]string{h.topic}, h.emits...) {
			if name != "" && !slices.ContainsFunc(topics, func(t kafka.Topic) bool { return t.Name == name }) {
				topics = append(topics, kafka.Topic{Name: name, Partitions: c.Partitions, Retention: c.Retention})
			}
		}
	}
	if err := a.admin.EnsureTopics(ctx, topics...); err != nil {
		return err
	}
	compacted, err := a.admin.Compacted(ctx, c.names()...)
	switch {
	case kafka.IsDenied(err):
		a.log.Warn("cannot check that the topics are not compacted, without the ACL DescribeConfigs", "error", err)
		return nil
	case err != nil:
		return err
	case len(compacted) > 0:
		return Permanent(errors.New(joinComplaints(compacted)))
	}
	return a.expireLetterTopics(ctx)
}

func joinComplaints(byTopic map[string]string) string {
	return strings.Join(slices.Sorted(maps.Values(byTopic)), "; ")
}

// expireLetterTopics gives a retention to topics of dead letters and replays that have none, or an erased
// payload would stay there for ever. One that would lose an unread record by that is left until a later start.
func (a *App) expireLetterTopics(ctx context.Context) error {
	c := a.cfg
	retentions, err := a.admin.Retentions(ctx, c.DeadLettersTopic, c.ReplaysTopic)
	if err != nil {
		return err
	}
	for topic, group := range map[string]string{c.DeadLettersTopic: c.lettersGroup(), c.ReplaysTopic: c.Group + replaysSuffix} {
		if retentions[topic] > 0 {
			continue
		}
		backlog, err := a.admin.Backlog(ctx, group, topic)
		if err != nil {
			return err
		}
		if !backlog.Oldest.IsZero() && time.Since(backlog.Oldest) > c.Retention/2 {
			continue
		}
		if err := a.admin.SetRetention(ctx, topic, c.Retention); err != nil {
			a.log.Warn("this topic keeps erased payloads for ever; set its retention.ms with kafka-configs.sh --alter",
				"topic", topic, "retention_ms", c.Retention.Milliseconds(), "error", err)
		}
	}
	return nil
}

// checkTopics is a chore. It fails while a topic is compacted, and replicates those that were made for fewer brokers.
func (a *App) checkTopics(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	complaints, err := a.admin.Compacted(ctx, a.cfg.names()...)
	if kafka.IsDenied(err) {
		return nil // it was logged at the start
	}
	if err != nil {
		return err
	}
	thin, err := a.admin.UnderReplicated(ctx, a.cfg.names()...)
	if err != nil {
		return err
	}
	for _, topic := range thin {
		switch err := a.admin.Replicate(ctx, topic); {
		case kafka.IsDenied(err):
			complaints[topic] = fmt.Sprintf("topic %s would lose records with one broker; give it 3 replicas and min.insync.replicas=2", topic)
		case err != nil:
			return fmt.Errorf("replicate topic %s: %w", topic, err)
		}
	}
	if len(complaints) > 0 {
		return health.Problem(joinComplaints(complaints))
	}
	return nil
}
