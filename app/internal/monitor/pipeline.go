// Package monitor tells how an installation is doing: where its handlers stand in their
// topics, which jobs are stuck and why, and the gauges of what the servers hold.
package monitor

import (
	"context"
	"time"

	"sluice/app/internal/kafka"
)

// Pipeline is the handlers and topics at one moment. Every figure comes from
// Kafka's offsets, so it is right whichever processes do the work.
type Pipeline struct {
	Topics   []Topic   `json:"topics" nullable:"false"`
	Handlers []Handler `json:"handlers" nullable:"false"`
}

// Topic is one that a handler reads or writes.
type Topic struct {
	Name       string   `json:"name"`
	Partitions int      `json:"partitions"`
	Records    int64    `json:"records" doc:"The offsets that Kafka still holds."`
	Rate       *float64 `json:"rate" doc:"Records written a second, over about the last half minute. Null just after the start."`
}

// Registration is what the program says of a handler.
type Registration struct {
	Name  string   `json:"name"`
	Role  string   `json:"role" doc:"Processes with this role run it."`
	Topic string   `json:"topic"`
	Emits []string `json:"emits,omitempty"`
	Group string   `json:"-"`
	// OnDemand handlers join their group only once they are needed.
	OnDemand bool `json:"-"`
}

// State says whether anything runs a handler.
type State string

// The states.
const (
	Running State = "running"
	Stopped State = "stopped"
	Dormant State = "dormant"
)

// Handler is a registered handler and its consumer group.
type Handler struct {
	Registration
	State State `json:"state" enum:"running,stopped,dormant" doc:"A dormant one has never been needed, such as notify without a webhook."`

	Rate *float64 `json:"rate" doc:"Records finished a second, over about the last half minute. Null just after the start."`

	Consumer kafka.Group `json:"group"`
}

// Look asks Kafka where the handlers stand now.
func (w *Watch) Look(ctx context.Context) (Pipeline, error) {
	now, err := w.read(ctx)
	if err != nil {
		return Pipeline{}, err
	}
	return w.describe(now), nil
}

func (w *Watch) describe(now reading) (p Pipeline) {
	before := w.baseline(now.at)
	rate := func(partitions func(reading) []kafka.Partition, offset func(kafka.Partition) int64) *float64 {
		elapsed := now.at.Sub(before.at)
		if before.at.IsZero() || elapsed < time.Second {
			return nil
		}
		moved := sum(partitions(now), offset) - sum(partitions(before), offset)
		return new(float64(max(0, moved)) / elapsed.Seconds()) // a rewind moves offsets back
	}
	for _, name := range w.topics {
		partitions := func(at reading) []kafka.Partition { return at.Topics[name] }
		p.Topics = append(p.Topics, Topic{
			Name:       name,
			Partitions: len(partitions(now)),
			Records:    sum(partitions(now), func(p kafka.Partition) int64 { return p.Lag }),
			Rate:       rate(partitions, func(p kafka.Partition) int64 { return p.End }),
		})
	}
	for _, r := range w.handlers {
		h := Handler{Registration: r, State: Stopped, Consumer: now.Groups[r.Group]}
		partitions := func(at reading) []kafka.Partition { return at.Groups[r.Group].Partitions }
		h.Rate = rate(partitions, func(p kafka.Partition) int64 { return p.Next })
		if len(h.Consumer.Members) > 0 {
			h.State = Running
		} else if r.OnDemand && h.Consumer.State == "" {
			// It will pass over what was written before it was needed, so that is no lag.
			h.State, h.Rate, h.Consumer.Lag, h.Consumer.Partitions = Dormant, nil, 0, []kafka.Partition{}
		}
		p.Handlers = append(p.Handlers, h)
	}
	return p
}

func sum(partitions []kafka.Partition, of func(kafka.Partition) int64) (n int64) {
	for _, p := range partitions {
		n += of(p)
	}
	return n
}
