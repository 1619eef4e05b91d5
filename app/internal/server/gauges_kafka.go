package server

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	ordersReceived = describe("sluice_orders_received_total", "Records ever written to the orders topic, over HTTP or directly.")
	groupLag       = describe("sluice_group_lag", "Records that a consumer group has yet to finish.", "group", "topic")
	groupOldest    = describe("sluice_group_oldest_unread_seconds", "Age of the oldest of those, or 0.", "group", "topic")
	topicRetention = describe("sluice_topic_retention_seconds", "How long Kafka keeps a topic's records, unless for ever.", "topic")
)

func (a *App) readReceived(ctx context.Context, r *reading) error {
	spans, err := a.admin.Spans(ctx, a.cfg.OrdersTopic)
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

// readers are the handlers whose lag this process reports: its own, and always
// scoring, so that the API still tells of a backlog when no worker is left.
func (a *App) readers() []registration {
	readers := slices.DeleteFunc(slices.Clone(a.registered), func(h registration) bool {
		return h.topic == "" || !a.cfg.has(h.role) && h.name != string(RoleScore)
	})
	if a.cfg.has(RoleDeadLetters) {
		readers = append(readers, registration{group: a.cfg.lettersGroup(), topic: a.cfg.DeadLettersTopic})
	}
	return readers
}

func (a *App) readLag(ctx context.Context, r *reading) error {
	// Those that depend on no other server go first: lag matters most while one is down.
	var gated []registration
	var errs []error
	for _, h := range a.readers() {
		if h.from != nil {
			gated = append(gated, h)
		} else {
			errs = append(errs, a.readBacklog(ctx, r, h))
		}
	}
	for _, h := range gated {
		from, err := h.from(ctx)
		if err == nil && !from.IsZero() { // a handler that From keeps out of its group is not behind
			err = a.readBacklog(ctx, r, h)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (a *App) readBacklog(ctx context.Context, r *reading, h registration) error {
	backlog, err := a.admin.Backlog(ctx, h.group, h.topic)
	if err != nil {
		return err
	}
	var age time.Duration
	if !backlog.Oldest.IsZero() {
		age = max(0, time.Since(backlog.Oldest))
	}
	r.gauge(groupLag, float64(backlog.Records), h.group, h.topic)
	r.gauge(groupOldest, age.Seconds(), h.group, h.topic)
	return nil
}

func (a *App) readRetention(ctx context.Context, r *reading) error {
	var topics []string
	for _, h := range a.readers() {
		if !slices.Contains(topics, h.topic) {
			topics = append(topics, h.topic)
		}
	}
	retentions, err := a.admin.Retentions(ctx, topics...)
	for topic, retention := range retentions {
		r.gauge(topicRetention, retention.Seconds(), topic)
	}
	return err
}
