package monitor

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Reader is a consumer group and the topic that it reads.
type Reader struct {
	Group, Topic string
	// From, if set, returns the zero time for as long as the handler stays out of its group.
	From func(context.Context) (time.Time, error)
}

var (
	ordersReceived = newDesc("sluice_orders_received_total", "Records ever written to the orders topic, over HTTP or directly.")
	groupLag       = newDesc("sluice_group_lag", "Records that a consumer group has yet to finish.", "group", "topic")
	groupOldest    = newDesc("sluice_group_oldest_unread_seconds", "Age of the oldest of those, or 0.", "group", "topic")
	topicRetention = newDesc("sluice_topic_retention_seconds", "How long Kafka keeps a topic's records, unless for ever.", "topic")
)

func (g Gauges) readReceived(ctx context.Context, r *samples) error {
	spans, err := g.Admin.Spans(ctx, g.OrdersTopic)
	if err != nil {
		return err
	}
	var records int64
	for _, span := range spans {
		records += span.To
	}
	*r = append(*r, prometheus.MustNewConstMetric(ordersReceived, prometheus.CounterValue, float64(records)))
	return nil
}

func (g Gauges) readLag(ctx context.Context, r *samples) error {
	// Readers with a From go last: it may wait for a server that is down, and then lag matters most.
	var withFrom []Reader
	var errs []error
	for _, reader := range g.Readers {
		if reader.From != nil {
			withFrom = append(withFrom, reader)
		} else {
			errs = append(errs, g.readBacklog(ctx, r, reader))
		}
	}
	for _, reader := range withFrom {
		from, err := reader.From(ctx)
		if err == nil && !from.IsZero() { // a handler that From keeps out of its group is not behind
			err = g.readBacklog(ctx, r, reader)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (g Gauges) readBacklog(ctx context.Context, r *samples, reader Reader) error {
	backlog, err := g.Admin.Backlog(ctx, reader.Group, reader.Topic)
	if err != nil {
		return err
	}
	var age time.Duration
	if !backlog.Oldest.IsZero() {
		age = max(0, time.Since(backlog.Oldest))
	}
	r.gauge(groupLag, float64(backlog.Records), reader.Group, reader.Topic)
	r.gauge(groupOldest, age.Seconds(), reader.Group, reader.Topic)
	return nil
}

func (g Gauges) readRetention(ctx context.Context, r *samples) error {
	var topics []string
	for _, reader := range g.Readers {
		if !slices.Contains(topics, reader.Topic) {
			topics = append(topics, reader.Topic)
		}
	}
	retentions, err := g.Admin.Retentions(ctx, topics...)
	for topic, retention := range retentions {
		r.gauge(topicRetention, retention.Seconds(), topic)
	}
	return err
}
