package loss

import (
	"context"

	"github.com/jmoiron/sqlx"

	"sluice/middleware/consumer"
	"sluice/middleware/postgres"
)

// savedOffset is the furthest that a group has got in a partition. A rewind does not lower it: what was read once is not lost.
type savedOffset struct {
	Group     string `db:"group_name"`
	Topic     string
	Partition int32
	TopicID   string `db:"topic_id"`
	Next      int64  `db:"next_offset"`
}

type subscription struct{ group, topic string }

// comparison is the result of comparing Kafka's offsets with the saved ones.
type comparison struct {
	losses []Loss
	moved  []savedOffset
}

func compare(ctx context.Context, db sqlx.QueryerContext, offsets []consumer.GroupOffset, lock string) (c comparison, err error) {
	groups, err := watchedGroups(ctx, db, lock)
	if err != nil {
		return c, err
	}
	saved, err := loadOffsets(ctx, db)
	if err != nil {
		return c, err
	}
	for _, o := range offsets {
		partitions := saved[subscription{o.Group, o.Topic}]
		before := partitions[o.Partition]
		reached := before.Next
		switch {
		case partitions == nil:
			reached = consumer.NoOffset
		case before.TopicID != o.TopicID:
			reached = 0 // a new partition, or a topic that was made again: all of it has to be read
		}
		unread, next := advance(reached, o)
		if len(unread) > 0 && o.Running {
			continue
		}
		if next != before.Next || before.TopicID != o.TopicID {
			c.moved = append(c.moved, savedOffset{o.Group, o.Topic, o.Partition, o.TopicID, next})
		}
		if groups[o.Group].Paused {
			continue
		}
		for _, span := range unread {
			c.losses = append(c.losses, Loss{
				Group: o.Group, Topic: o.Topic, Partition: o.Partition, From: span.From, To: span.To, Records: span.Len(),
			})
		}
	}
	return c, nil
}

// advance returns the deleted offsets that a group had not reached, and its next offset after them.
func advance(reached int64, o consumer.GroupOffset) (unread []consumer.OffsetRange, next int64) {
	for _, deleted := range []consumer.OffsetRange{o.Skipped, {From: o.Committed, To: o.Start}} {
		if deleted == (consumer.OffsetRange{}) {
			continue
		}
		reached = max(reached, deleted.From)
		if reached != consumer.NoOffset && reached < deleted.To {
			unread = append(unread, consumer.OffsetRange{Partition: o.Partition, From: reached, To: deleted.To})
		}
		reached = max(reached, deleted.To)
	}
	return unread, max(reached, 0)
}

func loadOffsets(ctx context.Context, db sqlx.QueryerContext) (map[subscription]map[int32]savedOffset, error) {
	var rows []savedOffset
	err := sqlx.SelectContext(ctx, db, &rows, `SELECT group_name, topic, partition, topic_id, next_offset FROM group_offsets`)
	saved := map[subscription]map[int32]savedOffset{}
	for _, o := range rows {
		key := subscription{o.Group, o.Topic}
		if saved[key] == nil {
			saved[key] = map[int32]savedOffset{}
		}
		saved[key][o.Partition] = o
	}
	return saved, postgres.Classify(err)
}

func saveOffsets(ctx context.Context, db sqlx.ExecerContext, offsets []savedOffset) error {
	var groups, topics, topicIDs []string
	var partitions []int32
	var nexts []int64
	for _, o := range offsets {
		groups, topics, topicIDs = append(groups, o.Group), append(topics, o.Topic), append(topicIDs, o.TopicID)
		partitions, nexts = append(partitions, o.Partition), append(nexts, o.Next)
	}
	// In order, or two processes could deadlock.
	_, err := db.ExecContext(ctx, `
		INSERT INTO group_offsets AS saved (group_name, topic, partition, topic_id, next_offset)
		SELECT * FROM unnest($1::text[], $2::text[], $3::int[], $4::text[], $5::bigint[]) ORDER BY 1, 2, 3
		ON CONFLICT (group_name, topic, partition) DO UPDATE SET topic_id = excluded.topic_id, next_offset = excluded.next_offset
		WHERE saved.topic_id <> excluded.topic_id OR saved.next_offset < excluded.next_offset`,
		groups, topics, partitions, topicIDs, nexts)
	return postgres.Classify(err)
}
