package privacy

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sluice/app/verify"
	"sluice/middleware/consumer"
	"sluice/middleware/fault"
)

const (
	// horizonMargin allows for the time between a verdict and its record, and for clocks that differ.
	horizonMargin = time.Minute
	// workerTimeout is how long an erasure waits for the workers.
	workerTimeout = 20 * time.Second
)

// horizon returns a time such that Kafka holds no record of a verdict from before it. It asks
// Kafka, as a topic's retention can be changed, and is only a lower bound.
func (e *Eraser) horizon(ctx context.Context) (time.Time, error) {
	oldest := time.Now()
	spans, err := e.Kafka.Spans(ctx, e.DecidedTopic)
	for i := 0; i < len(spans) && err == nil; i++ {
		var first *consumer.Record
		first, err = e.first(ctx, e.DecidedTopic, spans[i:i+1])
		if first != nil && first.Timestamp.Before(oldest) {
			oldest = first.Timestamp
		}
	}
	return oldest.Add(-horizonMargin), err
}

var errStopReading = errors.New("nothing more needs to be read")

// first returns nil for spans that hold nothing, or only the markers of transactions.
func (e *Eraser) first(ctx context.Context, topic string, spans []consumer.OffsetRange) (first *consumer.Record, err error) {
	err = e.Kafka.Read(ctx, topic, spans, func(records []consumer.Record) error {
		first = &records[0]
		return errStopReading
	})
	if first != nil {
		return first, nil
	}
	return nil, err
}

// waitForWorkers returns once each order that is accepted by now is announced, or is a stored dead letter.
func (e *Eraser) waitForWorkers(ctx context.Context) error {
	deadline := time.Now().Add(workerTimeout)
	for _, feed := range []verify.Subscription{e.Incoming, e.Replays, e.DeadLetters} {
		if err := e.await(ctx, feed, deadline); err != nil {
			return err
		}
	}
	return nil
}

func (e *Eraser) await(ctx context.Context, feed verify.Subscription, deadline time.Time) error {
	var due []consumer.OffsetRange
	for {
		_, ahead, err := e.Kafka.Split(ctx, feed.Group, feed.Topic)
		if err != nil {
			return err
		}
		if due == nil {
			due = ahead
		}
		for i := range min(len(due), len(ahead)) {
			due[i].From = ahead[i].From
		}
		if waiting, err := e.first(ctx, feed.Topic, due); waiting == nil {
			return err
		}
		if time.Now().After(deadline) {
			return fault.Conflict(fmt.Sprintf("nothing was erased: the group %s has yet to handle records that may be this customer's; "+
				"try again when sluice groups shows that it has caught up", feed.Group))
		}
		select {
		case <-time.After(250 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
