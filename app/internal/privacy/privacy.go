// Package privacy erases the personal data of one customer, and deletes old orders.
//
// Neither may be undone by a rewind. An erased order is emptied and keeps its row,
// so whatever Kafka or a caller sends again is recognised as a repeat. An expired order
// is deleted, but only once Kafka has nothing of it. Each service erases from its own tables.
package privacy

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"sluice/app/verify"
	"sluice/handlers/audit"
	"sluice/handlers/deadletter"
	"sluice/handlers/feedback"
	"sluice/handlers/notify"
	"sluice/handlers/order"
	"sluice/handlers/payment"
	"sluice/handlers/scoring/state"
	"sluice/handlers/sink"
	"sluice/middleware/postgres"
)

// batchSize is how many orders or letters one transaction erases. One audit event can name that many.
const batchSize = 200

// Eraser erases from one installation.
type Eraser struct {
	DB       *sqlx.DB
	Orders   *sink.Store
	Windows  *state.Updater
	Letters  *deadletter.Store
	Payments *payment.Store
	Paid     *sink.Payments
	Webhooks *notify.Store

	Kafka verify.Kafka
	// The topics that orders pass through on their way to a row or a dead letter.
	Incoming, Replays, DeadLetters verify.Subscription
	DecidedTopic                   string
}

// Erasure is what was erased, or in a dry run would be.
type Erasure struct {
	DryRun          bool       `json:"dry_run" doc:"Nothing was changed."`
	Orders          int        `json:"orders"`
	DeadLetters     int        `json:"dead_letters"`
	OpenDeadLetters int        `json:"open_dead_letters" doc:"Those of the dead letters that were open, and can now never be replayed."`
	Webhooks        int        `json:"undelivered_webhooks" doc:"They are dropped."`
	Left            LeftOrders `json:"left"`
}

// LeftOrders counts the orders that were asked for, and cannot be erased yet.
type LeftOrders struct {
	InReview int      `json:"in_review"`
	Unpaid   int      `json:"unpaid" doc:"Their payment is on its way, pending or held."`
	InKafka  int      `json:"in_kafka" doc:"A rewind or a repair would bring them back. Only an expiry leaves these."`
	Examples []string `json:"examples,omitempty" doc:"The ids of up to 20 that are in review or unpaid."`
}

const maxExamples = 20

// run is one erasure or expiry.
type run struct {
	*Eraser
	report Erasure
	// horizon is a time such that Kafka holds no record of a verdict from before it.
	horizon time.Time
	// expiry is nil in an erasure.
	expiry *expiry
}

func (r *run) eraseOrders(ctx context.Context, ids []string) error {
	for some := range slices.Chunk(ids, batchSize) {
		b, err := r.finished(ctx, some)
		if err == nil && len(b.rows) > 0 {
			err = r.eraseBatch(ctx, b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) eraseBatch(ctx context.Context, b batch) error {
	ids, _ := idsAndOrders(b.rows)
	undelivered, err := r.Webhooks.Undelivered(ctx, ids)
	if err != nil {
		return err
	}
	remove := emptyOrders
	if r.expiry != nil {
		remove = func(ctx context.Context, tx *sqlx.Tx, rows []*sink.Row) ([]string, error) {
			return deleteOrders(ctx, tx, rows, r.horizon)
		}
	}
	if !r.report.DryRun {
		err = r.Windows.Withdraw(ctx, b.rows, func(tx *sqlx.Tx) (err error) {
			ids, err = remove(ctx, tx, b.rows)
			if err != nil || len(ids) == 0 {
				return err
			}
			if err := feedback.Erase(ctx, tx, ids); err != nil {
				return err
			}
			if err := payment.Erase(ctx, tx, b.charges); err != nil {
				return err
			}
			return record(ctx, tx, "order", ids, removed(b.rows, ids), r.expiry != nil)
		})
	}
	r.report.Orders += len(ids)
	r.report.Webhooks += undelivered
	return err
}

func (r *run) eraseLetters(ctx context.Context, letters []deadletter.Erasable) error {
	ids := make([]int64, len(letters))
	for i, l := range letters {
		ids[i] = l.ID
		if l.Open {
			r.report.OpenDeadLetters++
		}
		if r.expiry != nil && r.report.DryRun {
			r.expiry.dryRunErased[l.ID] = true
		}
	}
	r.report.DeadLetters += len(ids)
	if r.report.DryRun {
		return nil
	}
	return postgres.InTx(ctx, r.DB, func(tx *sqlx.Tx) error {
		if err := deadletter.Erase(ctx, tx, ids); err != nil {
			return err
		}
		closed, err := deadletter.AsClosed(ctx, tx, ids)
		if err != nil {
			return err
		}
		return record(ctx, tx, "dead-letter", ids, closed, r.expiry != nil)
	})
}

// record says in the audit trail what was erased, and never whose it was.
// An expiry only counts, or the trail would grow as the orders shrink.
func record[ID any](ctx context.Context, tx *sqlx.Tx, kind string, ids []ID, items any, expiry bool) error {
	change := audit.Change{Action: kind + ".expire", Items: items, Detail: struct {
		Count int `json:"count"`
	}{len(ids)}}
	if !expiry {
		change.Action = kind + ".erase"
		for _, id := range ids {
			change.Subjects = append(change.Subjects, fmt.Sprintf("%s:%v", kind, id))
		}
	}
	return audit.Record(ctx, tx, change)
}

func idsAndOrders(rows []*sink.Row) (ids []string, orders []*order.Scored) {
	for _, row := range rows {
		ids, orders = append(ids, row.ID), append(orders, &row.Scored)
	}
	return ids, orders
}
