package app

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"sluice/app/api"
	"sluice/app/kafka"
	"sluice/app/pipeline"
	"sluice/handlers/deadletter"
	"sluice/handlers/feedback"
	"sluice/handlers/ingest"
	"sluice/handlers/keys"
	"sluice/handlers/order"
	"sluice/handlers/scoring"
	"sluice/handlers/scoring/lists"
	"sluice/handlers/sink"
	"sluice/handlers/verify"
	"sluice/middleware"
	"sluice/migrations"
)

// services are the parts that need the servers to be up.
type services struct {
	redisPrefix string
	publisher   *kafka.Publisher
	poison      *kafka.LetterPublisher

	rulebook *scoring.Rulebook
	epochs   *scoring.Epochs
	orders   *sink.Store
	letters  *deadletter.Store
	claims   *ingest.Claims
	waiter   *ingest.Waiter
	verifier *verify.Verifier
	feedback *feedback.Store
	lists    *lists.Store
	pipeline *pipeline.Watch
	keys     *keys.Ring
}

func (s *services) close() {
	// Each message's own error went to its caller.
	if s.publisher != nil {
		_ = s.publisher.Close()
	}
	if s.poison != nil {
		_ = s.poison.Close()
	}
}

// start waits for the servers and makes the services, which last as long as life.
func (a *App) start(ctx, life context.Context) error {
	if err := a.await(ctx, middleware.Postgres, func() error { return a.prepareDatabase(ctx) }); err != nil {
		return err
	}
	if err := a.await(ctx, middleware.Redis, func() error { return a.redis.Ping(ctx).Err() }); err != nil {
		return err
	}
	if err := a.await(ctx, middleware.Kafka, func() error { return a.prepareKafka(ctx) }); err != nil {
		return err
	}
	if err := a.openKeys(ctx, life); err != nil {
		return err
	}
	a.assemble(life)
	if a.cfg.has(RoleScore) {
		a.epochs.Lists = a.lists.NewIndex()
	}
	return a.await(ctx, middleware.Kafka, func() error { return a.vetAtStart(ctx) })
}

func (a *App) assemble(life context.Context) {
	a.orders, a.claims = sink.New(a.db), ingest.NewClaims(a.db)
	a.letters = deadletter.New(deadletter.Config{DB: a.db, ReplayTopic: a.cfg.ReplaysTopic, Cards: a.cardKey(), OrderID: a.orderIDOf})
	a.waiter = ingest.NewWaiter(a.orders, a.letters)
	a.feedback, a.lists = feedback.New(a.db, a.cfg.DecidedTopic), &lists.Store{DB: a.db, Cards: a.cardKey(), Publish: scoring.NextEpoch}
	a.epochs = &scoring.Epochs{
		Rulebook: a.rulebook, Orders: a.orders, Feedback: a.feedback, Redis: a.redis, Prefix: a.redisPrefix,
		Log: a.log, Metrics: scoring.NewMetrics(a.metrics), Life: life, Vet: a.vet, Signals: a.signals,
	}
	a.verifier, a.pipeline = a.newVerifier(), pipeline.NewWatch(a.groups(), a.registrations(), a.cfg.Group)
}

func (a *App) prepareDatabase(ctx context.Context) (err error) {
	if err := migrations.Apply(ctx, a.db.DB); errors.Is(err, migrations.ErrNewer) {
		return Permanent(err)
	} else if err != nil {
		return err
	}
	if _, err := a.db.ExecContext(ctx, `UPDATE installation SET card_key_check = coalesce(card_key_check, $1)`, a.cardKeyCheck()); err != nil {
		return err
	}
	if err := a.identify(ctx); err != nil {
		return err
	}
	a.rulebook, err = scoring.OpenRulebook(ctx, a.db, a.rules)
	return err
}

// identify reads which installation the database belongs to.
func (a *App) identify(ctx context.Context) error {
	var id string
	var sameKey bool
	err := a.db.QueryRowContext(ctx, `SELECT id, coalesce(card_key_check = $1, true) FROM installation`, a.cardKeyCheck()).Scan(&id, &sameKey)
	if err != nil {
		return err
	}
	if !sameKey {
		return Permanent(errors.New("SLUICE_CARD_KEY is not the key that this database was first used with; the same card would get another fingerprint"))
	}
	a.redisPrefix = "sluice:" + id + ":"
	return nil
}

func (a *App) cardKeyCheck() *string {
	if a.cfg.CardKey == "" {
		return nil
	}
	return new(a.cardKey().Check())
}

func (a *App) prepareKafka(ctx context.Context) (err error) {
	c := a.cfg
	topics := []kafka.Topic{
		{Name: c.DeadLettersTopic, Partitions: c.Partitions, MaxBytes: kafka.MaxDeadLetterBytes},
		{Name: c.ReplaysTopic, Partitions: c.Partitions, MaxBytes: kafka.MaxDeadLetterBytes},
		{Name: c.AuditTopic, Partitions: c.Partitions}, // for ever, so that the trail survives a stopped worker and a restore
	}
	for _, h := range a.registered {
		for _, name := range append([]string{h.topic}, h.emits...) {
			if name != "" && !slices.ContainsFunc(topics, func(t kafka.Topic) bool { return t.Name == name }) {
				topics = append(topics, kafka.Topic{Name: name, Partitions: c.Partitions, Retention: c.Retention})
			}
		}
	}
	err = a.admin.EnsureTopics(ctx, topics...)
	if err == nil && a.publisher == nil {
		a.publisher, err = kafka.NewPublisher(a.kafka)
	}
	if err == nil {
		a.poison, err = kafka.NewLetterPublisher(a.kafka, a.log)
	}
	return err
}

func (a *App) registerScoring() {
	scorer := &scoring.Scorer{}
	Register(a, Handler[order.Hashed]{
		Name:  string(RoleScore),
		Topic: a.cfg.OrdersTopic,
		Group: a.cfg.Group,
		Start: func(context.Context) error {
			*scorer = scoring.Scorer{Epochs: a.epochs, Orders: a.orders, Publisher: a.publisher, Topic: a.cfg.DecidedTopic, Metrics: a.epochs.Metrics}
			return nil
		},
		Decode: func(r Record) (order.Hashed, error) { return ingest.Decode(a.intake(), r) },
		Key:    scoring.Key,
		Handle: scorer.Handle,
		Undo:   scorer.Undo,
	})
}

func (a *App) cardKey() order.CardKey { return order.CardKey(a.cfg.CardKey) }

func (a *App) intake() order.Intake {
	_, live := a.rulebook.Live()
	return order.Intake{Currency: live.Currency, Cards: a.cardKey()}
}

func (a *App) orderIDOf(l middleware.Letter) string {
	if l.Handler != string(RoleScore) {
		return ""
	}
	return ingest.IDOf(l.Record)
}

// backend is nil for a process that serves no API.
func (a *App) backend(front http.Handler) *api.Backend {
	if !a.cfg.has(RoleAPI) {
		return nil
	}
	return &api.Backend{
		Intake:   a.intake,
		Door:     &ingest.Door{Claims: a.claims, Publisher: a.publisher, Topic: a.cfg.OrdersTopic},
		Waiter:   a.waiter,
		Orders:   a.orders,
		Letters:  a.letters,
		Groups:   a.groups(),
		Verifier: a.verifier,
		Feedback: a.feedback,
		Epochs:   a.epochs,
		Lists:    a.lists,
		Wallets:  a.wallets,
		Payments: a.payments,
		Paid:     a.paid,
		Webhooks: a.webhooks,
		Trail:    a.trail,
		Ledger:   a.ledger,
		Keys:     a.keys,
		Insight:  api.Insight{Pipeline: a.pipeline},
		Privacy:  a.privacy(),
		Pages:    a.pages(front),
		Lag:      func(ctx context.Context) (int64, error) { return a.admin.Lag(ctx, a.cfg.Group, a.cfg.OrdersTopic) },
	}
}
