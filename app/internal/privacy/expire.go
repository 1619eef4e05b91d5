package privacy

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/deadletter"
	"sluice/handlers/notify"
	"sluice/handlers/order"
	"sluice/handlers/sink"
)

// pageSize is how many ids are read at once.
const pageSize = 25 * batchSize

// Expiry is what has expired, or in a dry run would.
type Expiry struct {
	Erasure
	Before time.Time `json:"before" doc:"The time that was asked for, or an earlier one if the rules' windows reach back further."`
}

// Expire deletes the finished orders created before a time, unless a window or
// Kafka still holds them, and empties the dead letters that were closed before it.
func (e *Eraser) Expire(ctx context.Context, before time.Time, dryRun bool) (Expiry, error) {
	if before.IsZero() || before.After(time.Now().Add(order.MaxAhead)) {
		return Expiry{}, order.Invalid{{Field: "before", Message: "must be a time in the past"}}
	}
	reach, err := e.Windows.Reach(ctx)
	if err != nil {
		return Expiry{}, err
	}
	if reached := time.Now().Add(-reach); reached.Before(before) {
		before = reached
	}
	r := &run{Eraser: e, report: Erasure{DryRun: dryRun}, expiry: newExpiry(before)}
	r.horizon, err = e.horizon(ctx)
	if err != nil {
		return Expiry{}, err
	}
	// Letters first: a replay holds its order until its letter is erased.
	err = r.expireLetters(ctx)
	if err == nil {
		err = r.expireOrders(ctx)
	}
	return Expiry{r.report, before.UTC().Truncate(time.Microsecond)}, err
}

func (r *run) expireLetters(ctx context.Context) error {
	for after := int64(0); ; {
		letters, err := r.Letters.ClosedBefore(ctx, r.expiry.before, after, batchSize)
		if err != nil || len(letters) == 0 {
			return err
		}
		if err := r.eraseLetters(ctx, letters); err != nil {
			return err
		}
		after = letters[len(letters)-1].ID
	}
}

func (r *run) expireOrders(ctx context.Context) error {
	var after sink.Place
	for {
		page, err := r.Orders.CreatedBefore(ctx, r.expiry.before, after, pageSize)
		if err != nil || len(page) == 0 {
			return err
		}
		ids := make([]string, len(page))
		for i, place := range page {
			ids[i], after = place.ID, place
		}
		if err := r.findHeld(ctx); err != nil {
			return err
		}
		if err := r.eraseOrders(ctx, ids); err != nil {
			return err
		}
	}
}

// deleteOrders returns the ids of those that were still there.
func deleteOrders(ctx context.Context, tx *sqlx.Tx, rows []*sink.Row, scoredBy time.Time) ([]string, error) {
	ids, _ := idsAndOrders(rows)
	deleted, err := sink.Delete(ctx, tx, ids, scoredBy)
	if err == nil {
		err = deadletter.Detach(ctx, tx, deleted)
	}
	if err != nil {
		return nil, err
	}
	return deleted, notify.Delete(ctx, tx, deleted)
}
