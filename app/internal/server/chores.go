package server

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"sluice/app/internal/chore"
	"sluice/app/internal/config"
	"sluice/app/internal/monitor"
	"sluice/app/internal/privacy"
	"sluice/app/internal/registry"
	"sluice/app/internal/restore"
	"sluice/app/internal/topics"
	"sluice/handlers/audit"
	"sluice/middleware/consumer"
	"sluice/middleware/health"
	"sluice/middleware/outbox"
)

// newChores lists the background work of a process that runs the given handlers. /ready shows a stuck chore by its name.
func newChores(p *process, svc *services, handlers []registry.Handler) []consumer.Chore {
	cfg := p.cfg
	members := monitor.NewMembers(newGroups(p), p.registry.LocalGroups(), cfg.Group, p.metrics, p.log)
	chores := []consumer.Chore{
		every(time.Second, "load the rules", p.hold.Follow(svc.Rulebook, p.metrics, p.log)),
		every(time.Second, "look for a restored database", restore.CheckOnChange(p.clients.DB, svc.verifier)),
		every(2*time.Second, "check the consumer groups' members", members.Check),
		every(2*time.Second, "check the backlogs", svc.backlogs.Check()),
		every(health.SharePause, "share the list of stuck jobs", monitor.ShareStuck(p.health, p.clients.DB, p.log)),
		{Name: "keep the topics safe", Pause: topics.CheckPause, Do: p.topics.Check},
	}
	chores = append(chores, newGauges(p).Chores()...)
	chores = append(chores, lossChores(p)...)
	if cfg.HasRole(config.RoleScore) {
		chores = append(chores, scoringChores(p, svc)...)
	}
	if cfg.HasRole(config.RoleAPI) {
		chores = append(chores, apiChores(p, svc, members)...)
	}
	for _, h := range handlers {
		chores = append(chores, h.Chores...)
	}
	if writesOutbox(cfg, handlers) {
		chores = append(chores, every(time.Second, "forward the outbox", func(ctx context.Context) error {
			return outbox.Forward(ctx, p.clients.DB, auditTopicPublisher{svc.publisher, cfg.AuditTopic})
		}))
	}
	return chores
}

// every returns a chore that is tried again soon after a failure, however long its pause.
func every(pause time.Duration, name string, do func(context.Context) error) consumer.Chore {
	return consumer.Chore{Name: name, Pause: pause, Retry: min(pause, chore.RetryPause), Do: do}
}

func scoringChores(p *process, svc *services) []consumer.Chore {
	return []consumer.Chore{
		every(500*time.Millisecond, "update the order counters", p.stores.orders.AddUp),
		// Both wait for a rebuild, which takes as long as the windows are large.
		{Name: monitor.WindowsJob, Pause: time.Second, Patience: time.Hour, Do: svc.epochs.Check},
		{Name: "apply feedback to the windows", Pause: 500 * time.Millisecond, Patience: 10 * time.Minute, Do: svc.updater.ApplyFeedback},
	}
}

func apiChores(p *process, svc *services, members *monitor.Members) []consumer.Chore {
	feed := verdictFeed{
		kafka: p.clients.Kafka, topic: p.cfg.DecidedTopic, waiter: svc.waiter,
		scoresAll: func() bool { return p.cfg.HasRole(config.RoleScore) && !members.SeveralScorers() },
	}
	forgetKeys := func(ctx context.Context) error { return p.stores.trail.ForgetOldKeys(ctx, time.Now()) }
	chores := []consumer.Chore{
		every(100*time.Millisecond, "listen for verdicts", feed.run),
		every(monitor.Pause, "sample the consumer offsets", svc.pipeline.Sample),
		every(5*time.Minute, "prune order id claims", p.stores.claims.Prune),
		{Name: "forget old keys of the audit topic", Pause: time.Hour, Retry: 5 * time.Second, Do: forgetKeys},
	}
	if p.cfg.ExpireAfter != 0 {
		expire := expireOrders(svc.eraser, p.cfg.ExpireAfter, p.log)
		chores = append(chores, consumer.Chore{Name: "expire old orders", Pause: 24 * time.Hour, Retry: time.Minute, Do: expire})
	}
	return chores
}

func expireOrders(eraser *privacy.Eraser, age time.Duration, log *slog.Logger) func(context.Context) error {
	return func(ctx context.Context) error {
		done, err := eraser.Expire(audit.WithActor(ctx, "expiry"), time.Now().Add(-age), false)
		if err == nil {
			log.Info("expired old orders", "before", done.Before, "orders", done.Orders, "dead_letters", done.DeadLetters,
				"left_in_review", done.Left.InReview, "left_unpaid", done.Left.Unpaid, "left_in_kafka", done.Left.InKafka)
		}
		return err
	}
}

// writesOutbox reports whether a process adds events to the outbox, and so helps to forward them.
func writesOutbox(cfg config.Config, handlers []registry.Handler) bool {
	return cfg.HasRole(config.RoleAPI) || cfg.HasRole(config.RoleAudit) || cfg.HasRole(config.RolePayments) ||
		slices.ContainsFunc(handlers, func(h registry.Handler) bool { return h.UsesOutbox })
}

// auditTopicPublisher sends audit events to the configured topic, whose name the code that records them does not know.
type auditTopicPublisher struct {
	message.Publisher
	topic string
}

func (p auditTopicPublisher) Publish(topic string, msgs ...*message.Message) error {
	if topic == audit.OutboxTopic {
		topic = p.topic
	}
	return p.Publisher.Publish(topic, msgs...)
}
