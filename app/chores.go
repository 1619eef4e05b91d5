package app

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"golang.org/x/time/rate"

	"sluice/app/pipeline"
	"sluice/handlers/audit"
	"sluice/middleware/outbox"
)

func (a *App) chores() (chores []Chore) {
	add := func(name string, pause time.Duration, do func(context.Context) error) {
		chores = append(chores, Chore{Name: name, Pause: pause, Do: do})
	}
	add("load the rules and the state of scoring", time.Second, a.watchState())
	add("look for foreign group members", 2*time.Second, a.watchGroups())
	if a.cfg.has(RoleScore) {
		add("add up the counters", 500*time.Millisecond, a.orders.AddUp)
		add("check the windows", time.Second, a.epochs.Check)
		add("tell the windows of labels, outcomes and reviews", 500*time.Millisecond, a.epochs.Update)
	}
	if a.cfg.has(RoleAPI) {
		add("listen for verdicts", 250*time.Millisecond, a.waiter.Listen)
		add("sample the pipeline's offsets", pipeline.Pause, a.pipeline.Sample)
		add("prune claims", 5*time.Minute, a.claims.Prune)
	}
	chores = append(append(chores, a.expiryChores()...), a.gaugeChores()...)
	forwards := a.cfg.has(RoleAPI) || a.cfg.has(RoleAudit) || a.cfg.has(RolePayments)
	for _, h := range a.handlers() {
		chores, forwards = append(chores, h.chores...), forwards || h.usesOutbox
	}
	if forwards {
		add("forward the outbox", time.Second, func(ctx context.Context) error {
			return outbox.Forward(ctx, a.db, auditNamer{a.publisher, a.cfg.AuditTopic}, a.log)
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

func repeat(ctx context.Context, c Chore, log *slog.Logger) {
	seldom := rate.Sometimes{Interval: 30 * time.Second}
	for ctx.Err() == nil {
		if err := doSafely(ctx, c); err != nil && ctx.Err() == nil {
			seldom.Do(func() { log.Warn("cannot "+c.Name, "error", err) })
		}
		select {
		case <-time.After(c.Pause):
		case <-ctx.Done():
		}
	}
}

func doSafely(ctx context.Context, c Chore) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v\n%s", v, debug.Stack())
		}
	}()
	return c.Do(ctx)
}
