// Package verify reconciles Kafka, PostgreSQL and Redis while they are in use,
// and brings back from Kafka what a restored database lacks.
//
// A record that is in flight is never reported. No check waits or uses a clock to achieve
// that: each reads its two sides in an order that rules out the race, and says which.
package verify

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/jmoiron/sqlx"

	"sluice/app/internal/apikey"
	"sluice/app/internal/loss"
	"sluice/handlers/audit"
	"sluice/handlers/deadletter"
	"sluice/handlers/order"
	"sluice/handlers/payment"
	"sluice/handlers/scoring/rules"
	"sluice/handlers/scoring/state"
	"sluice/handlers/sink"
	"sluice/handlers/wallet"
	"sluice/middleware/consumer"
)

// Kafka reads topics without joining a group.
type Kafka interface {
	Spans(ctx context.Context, topic string) ([]consumer.OffsetRange, error)
	// Split returns the offsets that a group has committed, and those that it has not.
	// It reads the group's offsets first, and the topic's ends second.
	Split(ctx context.Context, group, topic string) (passed, ahead []consumer.OffsetRange, err error)
	Read(ctx context.Context, topic string, spans []consumer.OffsetRange, visit func([]consumer.Record) error) error
	Compacted(ctx context.Context, topics ...string) (complaints map[string]string, err error)
}

// Subscription is a topic and the group in which Sluice reads it.
type Subscription struct{ Topic, Group string }

// Verifier checks one installation.
type Verifier struct {
	Kafka     Kafka
	Publisher message.Publisher // needed only to repair
	DB        *sqlx.DB
	Orders    *sink.Store
	Letters   *deadletter.Store
	Epochs    *state.Epochs
	Payments  *payment.Store
	Verdicts  payment.Verdicts
	Wallets   *wallet.Store
	Trail     *audit.Trail
	Keys      apikey.Store
	Eraser    Eraser
	Cards     order.CardKey
	Losses    *loss.Store
	Stuck     StuckJobs
	Log       *slog.Logger

	// Handler is the name under which orders are scored, from Incoming and Replays.
	Handler                        string
	Incoming, Replays, DeadLetters Subscription
	Audit                          Subscription
	Topics                         []string // all of Sluice's own
	DecidedTopic                   string
	Retention                      time.Duration
}

// Options say what a run does.
type Options struct {
	Repair bool `json:"repair,omitempty" doc:"Mend what can be mended, and let scoring resume."`
	Limit  int  `json:"limit,omitempty" minimum:"0" doc:"Most differences of each kind to name; all are counted. 0 names all."`
}

// ErrBusy refuses a second run, which would share no work with the first and could end its hold on scoring.
var ErrBusy = errors.New("another verify is running on this database; try again when it has ended")

// run is one pass over everything.
type run struct {
	*Verifier
	Options
	*Report
	scratch scratch

	passed  []consumer.OffsetRange // the offsets of Incoming that were committed when the run began
	decided []consumer.OffsetRange // the offsets of DecidedTopic that checkVerdicts has read
	// retainedSince is the time from which Kafka still has every verdict.
	retainedSince time.Time
	versions      map[int64]*rules.Set
	// undebited has the orders that a wallet has yet to pay for.
	undebited map[string]bool
	cipher    audit.Cipher
}

// Run checks everything once. Differences go in the report, and are not errors.
func (v *Verifier) Run(ctx context.Context, options Options) (*Report, error) {
	s, err := openScratch(ctx, v.DB)
	if err != nil {
		return nil, err
	}
	defer s.close()
	r := &run{
		Verifier: v, Options: options, Report: newReport(options.Limit), scratch: s,
		versions: map[int64]*rules.Set{}, undebited: map[string]bool{},
	}

	// This is read first: an order whose offset is committed has its verdict or
	// its dead letter in Kafka already, so the steps below are sure to see it.
	var ahead []consumer.OffsetRange
	r.passed, ahead, err = v.Kafka.Split(ctx, v.Incoming.Group, v.Incoming.Topic)
	if err != nil {
		return nil, err
	}
	r.Checked.InFlight = countOffsets(ahead)
	for _, step := range []struct {
		name string
		do   func(context.Context) error
	}{
		{"the revoked keys and what was erased", r.findChanges},
		{"the announced verdicts", r.checkVerdicts},
		{"the dead letters", r.checkLetters},
		{"the replays", r.checkReplays},
		{"the announced payments", r.checkPayments},
		{"that wallets have paid", r.checkDebits},
		{"the other audited changes", r.checkChanges},
		{"the hold on scoring", r.checkHold},
		{"the order records", r.checkRecords},
		{"that each row was announced", r.checkAnnounced},
		{"the counters", r.checkCounters},
		{"the wallets", r.checkWallets},
		{"the windows", r.checkWindows},
		{"that Kafka deleted nothing unread", r.checkLosses},
		{"the topics' settings", r.checkTopics},
		{"the background jobs", r.checkJobs},
	} {
		v.Log.Info("verifying " + step.name)
		if err := step.do(ctx); err != nil {
			return nil, fmt.Errorf("verify %s: %w", step.name, err)
		}
	}
	return r.Report, r.noteLostChanges(ctx)
}

func (r *run) checkCounters(ctx context.Context) error {
	tallies, err := r.Orders.Recount(ctx)
	if err != nil {
		return err
	}
	for _, t := range tallies {
		r.Checked.Rows += t.Rows
		if t.Rows == t.Counted {
			continue
		}
		if r.Repair {
			if err := r.Orders.Correct(ctx, t); err != nil {
				return err
			}
		}
		r.addRepairable(WrongCounter, string(t.Status), "the counter says %d, and there are %d rows", t.Counted, t.Rows)
	}
	return nil
}

// addRepairable reports a difference that a repair always mends.
func (r *run) addRepairable(kind Kind, subject, format string, args ...any) {
	r.add(Difference{Kind: kind, Subject: subject, Detail: fmt.Sprintf(format, args...), Repaired: r.Repair})
}

// addUnrepairable reports a difference that is left to a person.
func (r *run) addUnrepairable(kind Kind, subject, format string, args ...any) {
	r.add(Difference{Kind: kind, Subject: subject, Detail: fmt.Sprintf(format, args...)})
}

func countOffsets(spans []consumer.OffsetRange) (n int64) {
	for _, span := range spans {
		n += span.Len()
	}
	return n
}

func position(o consumer.Origin) string {
	return fmt.Sprintf("%s/%d@%d", o.Topic, o.Partition, o.Offset)
}
