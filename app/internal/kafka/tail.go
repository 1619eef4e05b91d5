package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/middleware/fault"
)

// Tail gives visit the value of each record that is written to a topic from now on, until ctx ends. It joins no group.
func Tail(ctx context.Context, cfg Config, topic string, visit func(value []byte)) error {
	client, err := cfg.Client(kgo.ConsumeTopics(topic), kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()), kgo.MetadataMaxAge(metadataAge))
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		fetches := client.PollFetches(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if err := fetches.Err(); err != nil {
			return fault.Outage(fault.Kafka, err)
		}
		fetches.EachRecord(func(r *kgo.Record) { visit(r.Value) })
	}
}
