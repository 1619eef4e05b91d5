package server

import (
	"context"
	"time"

	"sluice/app/internal/kafka"
	"sluice/handlers/ingest"
	"sluice/middleware/health"
)

// verdictFeedIdle is how long after the last wait a process goes on reading verdicts.
const verdictFeedIdle = time.Minute

// verdictFeed hands verdicts from Kafka to the callers who wait here for orders that another process may score.
type verdictFeed struct {
	kafka  kafka.Config
	topic  string
	waiter *ingest.Waiter
	// scoresAll reports whether this is the only process that scores. The waiter then hears of every verdict directly.
	scoresAll func() bool
}

// run is a chore. It reads the topic for as long as that is needed.
func (f verdictFeed) run(ctx context.Context) error {
	if !f.needed() {
		return nil
	}
	health.Waiting(ctx)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		defer stop()
		for ctx.Err() == nil && f.needed() {
			time.Sleep(2 * time.Second)
		}
	}()
	return kafka.Tail(ctx, f.kafka, f.topic, f.waiter.Announced)
}

func (f verdictFeed) needed() bool { return !f.waiter.Idle(verdictFeedIdle) && !f.scoresAll() }
