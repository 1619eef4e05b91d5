package kafka

import (
	"context"
	"strconv"
	"time"

	"sluice/middleware/consumer"
)

// headLength is how many offsets of a partition are read to find a record: transactions leave gaps.
const headLength = 16

// Backlog is what a group has yet to finish in one topic.
type Backlog struct {
	Records int64
	// Oldest is the timestamp of the oldest of them, or zero if none has one.
	Oldest time.Time
}

// Backlog reads only the head of each partition, so its time does not grow with the lag.
func (a *Admin) Backlog(ctx context.Context, group, topic string) (b Backlog, err error) {
	_, heads, err := a.Split(ctx, group, topic)
	if err != nil {
		return b, err
	}
	for i, span := range heads {
		b.Records += span.Len()
		heads[i].To = min(span.To, span.From+headLength)
	}
	err = a.Read(ctx, topic, heads, func(records []consumer.Record) error {
		for _, r := range records {
			if r.Timestamp.UnixMilli() > 0 && (b.Oldest.IsZero() || r.Timestamp.Before(b.Oldest)) {
				b.Oldest = r.Timestamp
			}
		}
		return nil
	})
	return b, err
}

// Retentions returns how long the brokers keep each topic's records, whoever
// set that. A topic that keeps them for ever is left out.
func (a *Admin) Retentions(ctx context.Context, topics ...string) (map[string]time.Duration, error) {
	settings, err := a.setting(ctx, retentionMS, topics)
	const century = 100 * 365 * 24 * time.Hour // some write "for ever" as the largest number, which would overflow
	retentions := map[string]time.Duration{}
	for topic, setting := range settings {
		if ms, _ := strconv.ParseInt(setting.MaybeValue(), 10, 64); ms > 0 && ms < century.Milliseconds() {
			retentions[topic] = time.Duration(ms) * time.Millisecond
		}
	}
	return retentions, err
}
