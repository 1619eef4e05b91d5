package privacy

import (
	"context"
	"time"

	"sluice/handlers/deadletter"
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

// Expire erases the finished orders created before a time, unless a window or
// Kafka still holds them, and the closed dead letters from before it.
func (e *Eraser) Expire(ctx context.Context, before time.Time, dryRun bool) (Expiry, error) {
	if before.IsZero() || before.After(time.Now().Add(order.MaxAhead)) {
		return Expiry{}, order.Invalid{{Field: "before", Message: "must be a time in the past"}}
	}
	reach, err := e.Epochs.Reach(ctx)
	if err != nil {
		return Expiry{}, err
	}
	if reached := time.Now().Add(-reach); reached.Before(before) {
		before = reached
	}
	r := &run{Eraser: e, report: Erasure{DryRun: dryRun}, expiry: true, resumeAt: before}
	if r.horizon, err = e.horizon(ctx); err != nil {
		return Expiry{}, err
	}
	if err = r.expireOrders(ctx, before); err == nil {
		err = r.eraseLetters(ctx, func(after int64) ([]deadletter.Erasable, error) {
			return e.Letters.ClosedBefore(ctx, before, after, batchSize)
		})
	}
	return Expiry{r.report, before.UTC().Truncate(time.Microsecond)}, err
}

func (r *run) expireOrders(ctx context.Context, before time.Time) (err error) {
	var epoch int64
	if !r.report.DryRun {
		// Old orders that are stored from here on may be passed by. The next run finds them by their epoch.
		if epoch, err = r.Epochs.Mark(ctx); err != nil {
			return err
		}
	}
	var after sink.Place
	if after.CreatedAt, err = r.Orders.ExpiryStart(ctx); err != nil {
		return err
	}
	if after.CreatedAt.After(r.resumeAt) {
		r.resumeAt = after.CreatedAt
	}
	for {
		page, err := r.Orders.Unerased(ctx, after, before, pageSize)
		if err != nil {
			return err
		}
		if len(page) == 0 {
			break
		}
		ids := make([]string, len(page))
		for i, place := range page {
			ids[i], after = place.ID, place
		}
		if err := r.eraseOrders(ctx, ids); err != nil {
			return err
		}
	}
	if r.report.DryRun {
		return nil
	}
	return r.Orders.NoteExpiry(ctx, r.resumeAt, epoch)
}
