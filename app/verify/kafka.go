package verify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
)

// The ways in which Kafka loses records.
const (
	DeletedUnread  Kind = "deleted_unread"
	CompactedTopic Kind = "compacted_topic"
)

// checkLosses names the records that Kafka deleted unread, until a person has acknowledged them.
func (r *run) checkLosses(ctx context.Context) error {
	losses, err := r.Losses.Find(ctx)
	for _, l := range losses {
		r.add(Difference{Kind: DeletedUnread, Subject: fmt.Sprintf("%s/%d@%d", l.Topic, l.Partition, l.From), Detail: l.String()})
	}
	return err
}

func (r *run) checkTopics(ctx context.Context) error {
	complaints, err := r.Kafka.Compacted(ctx, r.Topics...)
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		r.note("whether the topics are compacted was not checked, as the account lacks the ACL DescribeConfigs")
		return nil
	}
	for _, topic := range slices.Sorted(maps.Keys(complaints)) {
		r.add(Difference{Kind: CompactedTopic, Subject: topic, Detail: complaints[topic]})
	}
	return err
}
