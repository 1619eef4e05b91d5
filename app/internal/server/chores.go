package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"golang.org/x/time/rate"

	"sluice/app/internal/monitor"
	"sluice/handlers/audit"
	"sluice/middleware/health"
	"sluice/middleware/outbox"
)

// retryPause is how soon one of Sluice's own chores is tried again, so that a passing fault does not look like a lasting one.
const retryPause = 2 * time.Second

// windowsChore notices that Redis has lost the windows, and rebuilds them. Nothing is scored while it fails.
const windowsChore = "check and rebuild the windows"

func (a *App) chores() (chores []Chore) {
	add := func(name string, pause time.Duration, do func(context.Context) error) {
		chores = append(chores, Chore{Name: name, Pause: pause, Retry: min(pause, retryPause), Do: do})
	}
	add("load the rules", time.Second, a.watchState())
	add("check the consumer groups' members", 2*time.Second, a.watchGroups())
	add("check the backlogs", 2*time.Second, a.watchBacklogs())
	add("look for a restored database", time.Second, a.watchDatabase())
	add("share the list of stuck jobs", health.SharePause, a.shareStuck())
	if a.cfg.has(RoleScore) {
		add("update the order counters", 500*time.Millisecond, a.orders.AddUp)
		// Both wait for a rebuild, which takes as long as the windows are large.
		chores = append(chores,
			Chore{Name: windowsChore, Pause: time.Second, Patience: time.Hour, Do: a.epochs.Check},
			Chore{Name: "apply feedback to the windows", Pause: 500 * time.Millisecond, Patience: 10 * time.Minute, Do: a.updater.ApplyFeedback})
	}
	if a.cfg.has(RoleAPI) {
		add("listen for verdicts", 100*time.Millisecond, a.feedVerdicts)
		add("sample the consumer offsets", monitor.Pause, a.pipeline.Sample)
		add("prune order id claims", 5*time.Minute, a.claims.Prune)
	}
	chores = append(append(chores, a.expiryChores()...), a.gaugeChores()...)
	forwards := a.cfg.has(RoleAPI) || a.cfg.has(RoleAudit) || a.cfg.has(RolePayments)
	for _, h := range a.handlers() {
		chores, forwards = append(chores, h.chores...), forwards || h.usesOutbox
	}
	if forwards {
		add("forward the outbox", time.Second, func(ctx context.Context) error {
			return outbox.Forward(ctx, a.db, auditNamer{a.publisher, a.cfg.AuditTopic})
		})
	}
	return chores
}

// auditNamer gives audit events their topic, which those who record them need not know.
type auditNamer struct {
	message.Publisher
	topic string
}

func (p auditNamer) Publish(topic string, msgs ...*message.Message) error {
	if topic == audit.OutboxTopic {
		topic = p.topic
	}
	return p.Publisher.Publish(topic, msgs...)
}

// repeat does a chore until ctx ends, and reports on it to the health.Monitor of ctx.
func repeat(ctx context.Context, c Chore, log *slog.Logger) {
	task := health.Watch(ctx, c.Name, cmp.Or(c.Patience, min(max(c.Pause, time.Minute), time.Hour)))
	defer task.Close()
	ctx = task.Context(ctx)
	seldom := rate.Sometimes{Interval: 30 * time.Second}
	for ctx.Err() == nil {
		task.Begin()
		err, pause := doSafely(ctx, c), c.Pause
		task.End(err)
		if err != nil && ctx.Err() == nil {
			seldom.Do(func() { log.Warn("cannot "+c.Name, "error", err) })
			pause = cmp.Or(c.Retry, c.Pause)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

var errPanic = errors.New("panic")

func doSafely(ctx context.Context, c Chore) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("%w: %v\n%s", errPanic, v, debug.Stack())
		}
	}()
	return c.Do(ctx)
}
