package server

import (
	"context"
	"time"

	"sluice/app/internal/kafka"
	"sluice/middleware/health"
)

// verdictFeedIdle is how long after the last wait a process goes on reading verdicts.
const verdictFeedIdle = time.Minute

// feedVerdicts is a chore. While callers wait here for orders that other processes may score, it hands them the verdicts from Kafka.
func (a *App) feedVerdicts(ctx context.Context) error {
	if !a.needsVerdictFeed() {
		return nil
	}
	health.Waiting(ctx)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		defer stop()
		for tick := time.Tick(2 * time.Second); ctx.Err() == nil && a.needsVerdictFeed(); {
			<-tick
		}
	}()
	return kafka.Tail(ctx, a.kafka, a.cfg.DecidedTopic, a.waiter.Announced)
}

func (a *App) needsVerdictFeed() bool {
	if a.waiter.Idle(verdictFeedIdle) {
		return false
	}
	return !a.cfg.has(RoleScore) || !a.scoresAlone.Load()
}
