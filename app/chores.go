package app

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"sluice/middleware/outbox"
)

// chore is background work that is done again after each pause, whatever came of it.
type chore struct {
	name  string
	pause time.Duration
	do    func(context.Context) error
}

func (a *App) chores() []chore {
	chores := []chore{
		{"load the rules and the state of scoring", time.Second, a.watchState()},
		{"look for foreign group members", 2 * time.Second, a.watchGroups()},
	}
	if a.cfg.has(RoleScore) {
		chores = append(chores, chore{"check the windows", time.Second, a.epochs.Check},
			chore{"tell the windows of labels, outcomes and reviews", 500 * time.Millisecond, a.epochs.Update})
	}
	if a.cfg.has(RoleAPI) {
		chores = append(chores,
			chore{"listen for verdicts", time.Second, func(ctx context.Context) error { return a.orders.Listen(ctx, a.waiter.Wake) }},
			chore{"prune claims", 5 * time.Minute, a.claims.Prune},
			chore{"forward the outbox", time.Second, func(ctx context.Context) error { return outbox.Forward(ctx, a.db, a.publisher, a.log) }})
	}
	return chores
}

func (c chore) repeat(ctx context.Context, log *slog.Logger) {
	seldom := rate.Sometimes{Interval: 30 * time.Second}
	for ctx.Err() == nil {
		if err := c.do(ctx); err != nil && ctx.Err() == nil {
			seldom.Do(func() { log.Warn("cannot "+c.name, "error", err) })
		}
		select {
		case <-time.After(c.pause):
		case <-ctx.Done():
		}
	}
}
