package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/middleware/consumer"
	"sluice/middleware/fault"
)

const (
	readBatch = 1000
	// readTimeout ends a read that gets nothing, which the client would retry for ever.
	readTimeout = 30 * time.Second
)

// Spans returns what each partition of a topic holds, open transactions aside.
func (a *Admin) Spans(ctx context.Context, topic string) ([]consumer.OffsetRange, error) {
	starts, startErr := a.admin.ListStartOffsets(ctx, topic)
	ends, endErr := a.admin.ListCommittedOffsets(ctx, topic)
	if err := errors.Join(startErr, endErr, starts.Error(), ends.Error()); err != nil {
		return nil, topicOutage(topic, err)
	}
	spans := make([]consumer.OffsetRange, len(ends[topic]))
	for i := range spans {
		n := int32(i)
		spans[i] = consumer.OffsetRange{Partition: n, From: starts[topic][n].Offset, To: ends[topic][n].Offset}
	}
	return spans, nil
}

// Split divides a topic into what a group has finished and what lies ahead of it.
func (a *Admin) Split(ctx context.Context, group, topic string) (passed, ahead []consumer.OffsetRange, err error) {
	position, err := a.Position(ctx, group, topic)
	if err != nil {
		return nil, nil, fault.Outage(fault.Kafka, err)
	}
	ahead, err = a.Spans(ctx, topic)
	if err != nil {
		return nil, nil, err
	}
	for i, p := range position[:min(len(position), len(ahead))] {
		next := min(max(p.Next, ahead[i].From), ahead[i].To)
		passed = append(passed, consumer.OffsetRange{Partition: p.Partition, From: ahead[i].From, To: next})
		ahead[i].From = next
	}
	return passed, ahead, nil
}

// Read streams the committed records in the spans, a batch at a time. It joins no group.
func (a *Admin) Read(ctx context.Context, topic string, spans []consumer.OffsetRange, visit func([]consumer.Record) error) error {
	starts, ends := map[int32]kgo.Offset{}, map[int32]int64{}
	for _, span := range spans {
		if span.Len() > 0 {
			starts[span.Partition], ends[span.Partition] = kgo.NewOffset().At(span.From), span.To
		}
	}
	if len(ends) == 0 {
		return nil
	}
	client, err := a.cfg.Client(
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: starts}),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // a transaction's marker may be a span's last offset
		kgo.FetchMaxBytes(4<<20), kgo.FetchMaxWait(100*time.Millisecond),
	)
	if err != nil {
		return err
	}
	defer client.Close()
	for len(ends) > 0 {
		pollCtx, cancel := context.WithTimeout(ctx, readTimeout)
		fetches := client.PollRecords(pollCtx, readBatch)
		cancel()
		if err := fetches.Err(); err != nil {
			return topicOutage(topic, err)
		}
		var records []consumer.Record
		for r := range fetches.RecordsAll() {
			end, wanted := ends[r.Partition]
			if wanted && r.Offset < end && !r.Attrs.IsControl() {
				records = append(records, recordOf(r))
			}
			if wanted && r.Offset+1 >= end {
				delete(ends, r.Partition)
				client.PauseFetchPartitions(map[string][]int32{topic: {r.Partition}})
			}
		}
		if len(records) == 0 {
			continue
		}
		if err := visit(records); err != nil {
			return err
		}
	}
	return nil
}

func recordOf(r *kgo.Record) consumer.Record {
	headers := make(message.Metadata, len(r.Headers))
	for _, header := range r.Headers {
		headers[header.Key] = string(header.Value)
	}
	return consumer.Record{
		Origin: consumer.Origin{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp},
		Key:    r.Key, Payload: r.Value, Headers: headers,
	}
}

func topicOutage(topic string, err error) error {
	return fault.Outage(fault.Kafka, fmt.Errorf("topic %s: %w", topic, err))
}
