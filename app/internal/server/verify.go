package server

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"sluice/app/internal/apikey"
	"sluice/app/internal/kafka"
	"sluice/app/verify"
	"sluice/handlers/scoring/state"
	"sluice/middleware/fault"
	"sluice/middleware/postgres"
)

// Verify reconciles the servers without a running Sluice. It waits for none of
// them, and changes nothing unless it is asked to repair.
func Verify(ctx context.Context, cfg Config, options verify.Options) (*verify.Report, error) {
	a, err := prepare(cfg)
	if err != nil {
		return nil, err
	}
	defer a.clients.close()
	defer a.services.close()
	if options.Repair {
		err = a.prepareDatabase(ctx) // it may be new, or older than this release
	} else if err = a.identify(ctx); err == nil {
		a.rulebook, err = state.ReadRulebook(ctx, a.db)
	}
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.Code == undefinedTable {
		return nil, errors.New("the database in SLUICE_DATABASE_URL has no tables of Sluice's; if it is the right one, --repair fills it from Kafka")
	}
	if err != nil {
		return nil, explain(fault.Postgres, err)
	}
	if err := a.redis.Ping(ctx).Err(); err != nil {
		return nil, explain(fault.Redis, err)
	}
	c := a.cfg
	err = a.admin.Probe(ctx, c.OrdersTopic, c.DecidedTopic, c.PaymentsTopic, c.DeadLettersTopic, c.ReplaysTopic, c.AuditTopic)
	if err == nil && options.Repair {
		a.publisher, err = kafka.NewPublisher(a.kafka)
	}
	if err != nil {
		return nil, explain(fault.Kafka, err)
	}
	a.assemble(ctx)
	report, err := a.verifier.Run(ctx, options)
	if server, down := fault.OutageOf(err); down {
		err = explain(server, err)
	}
	return report, err
}

const undefinedTable = "42P01"

func (a *App) newVerifier() *verify.Verifier {
	c := a.cfg
	v := &verify.Verifier{
		Kafka: a.admin, Publisher: a.publisher, DB: a.db, Orders: a.orders, Letters: a.letters, Epochs: a.epochs,
		Payments: a.payments, Verdicts: verdicts{a},
		Wallets: a.wallets, Trail: a.trail, Keys: apikey.Store{DB: a.db}, Cards: a.cardKey(), Log: a.log,
		Handler:      string(RoleScore),
		Incoming:     verify.Subscription{Topic: c.OrdersTopic, Group: c.Group},
		Replays:      verify.Subscription{Topic: c.ReplaysTopic, Group: c.Group + replaysSuffix},
		DeadLetters:  verify.Subscription{Topic: c.DeadLettersTopic, Group: c.lettersGroup()},
		Audit:        verify.Subscription{Topic: c.AuditTopic, Group: c.Group + "." + string(RoleAudit)},
		DecidedTopic: c.DecidedTopic, Retention: c.Retention, Topics: c.names(), Losses: a.losses, Stuck: exceptLosses(a.stuckNow),
	}
	v.Eraser = a.newEraser(v)
	return v
}

func (a *App) vet(ctx context.Context) error { return a.verifier.CheckRestore(ctx) }

// vetAtStart lets a process start while scoring is held: it must still accept orders.
func (a *App) vetAtStart(ctx context.Context) error {
	err := a.vet(ctx)
	if errors.Is(err, state.ErrHeld) {
		a.held.Store(true)
		_, err = a.verifier.RestoreRevocations(ctx) // the backup itself may have been made during a hold
	}
	if err != nil {
		return err
	}
	return a.keys.Refresh(ctx) // before any request is served
}

// watchDatabase returns a chore that looks for a restore whenever the server or the tables are other ones
// than before. A failover can be so quick that no query fails.
func (a *App) watchDatabase() func(context.Context) error {
	var vetted string
	return func(ctx context.Context) error {
		var identity string
		err := a.db.GetContext(ctx, &identity, `
			SELECT concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()), oid, (SELECT tableoid FROM installation))
			FROM pg_database WHERE datname = current_database()`)
		if err != nil {
			return postgres.Classify(err)
		}
		vetted = cmp.Or(vetted, identity) // the start has vetted the first
		if identity == vetted {
			return nil
		}
		if err := a.vet(ctx); err != nil && !errors.Is(err, state.ErrHeld) {
			return err
		}
		vetted = identity
		return nil
	}
}

func (a *App) heldBecause() string {
	if a.held.Load() {
		return state.HeldAdvice
	}
	return ""
}

// watchState returns a chore that keeps the rules fresh, and reports a hold on
// scoring, whichever process made it.
func (a *App) watchState() func(context.Context) error {
	gauge := promauto.With(a.metrics).NewGauge(prometheus.GaugeOpts{
		Name: "sluice_scoring_held", Help: "1 while scoring waits for sluice verify --repair.",
	})
	seldom := &rate.Sometimes{Interval: 30 * time.Second}
	return func(ctx context.Context) error {
		shared, _, err := a.rulebook.Load(ctx)
		if err != nil {
			return err
		}
		switch wasHeld := a.held.Swap(shared.Held()); {
		case shared.Held():
			gauge.Set(1)
			seldom.Do(func() { a.log.Error(state.HeldAdvice) })
		case wasHeld:
			gauge.Set(0)
			a.log.Info("the database is repaired; scoring resumes")
		}
		return nil
	}
}
