package verify

import (
	"context"
	"errors"
	"slices"
	"time"

	"sluice/handlers/scoring/state"
	"sluice/handlers/scoring/windows"
	"sluice/middleware/consumer"
	"sluice/middleware/postgres"
)

const duesPerBatch = 5000

// checkWindows reads the rows first and Redis second: an order is counted before it is stored.
func (r *run) checkWindows(ctx context.Context) error {
	before, err := r.restingPlace(ctx)
	if err != nil {
		return err
	}
	found, err := r.auditWindows(ctx)
	if errors.Is(err, windows.ErrStale) || errors.Is(err, state.ErrHeld) {
		// Sluice knows, and scores nothing on them.
		r.note("the windows were not checked, as they are to be rebuilt before the next order is scored")
		return nil
	} else if err != nil {
		return err
	}
	after, err := r.restingPlace(ctx)
	if err != nil {
		return err
	}
	r.adopt(found, WindowLacks)
	if before != nil && slices.Equal(before, after) {
		r.adopt(found, WindowSurplus)
	} else {
		r.note("orders were in flight, so the windows were checked only for orders that they lack")
	}
	if r.Repair && r.Counts[WindowLacks].Found+r.Counts[WindowSurplus].Found > 0 {
		return r.Epochs.Renew(ctx)
	}
	return nil
}

// restingPlace is where the workers stand, or nil if they have work to do.
func (r *run) restingPlace(ctx context.Context) (ends []consumer.OffsetRange, err error) {
	for _, sub := range []Subscription{r.Incoming, r.Replays} {
		_, ahead, err := r.Kafka.Split(ctx, sub.Group, sub.Topic)
		if err != nil || length(ahead) > 0 {
			return nil, err
		}
		ends = append(ends, ahead...)
	}
	return ends, nil
}

// auditWindows keeps its findings apart, as they are void if the windows are replaced meanwhile.
func (r *run) auditWindows(ctx context.Context) (*Report, error) {
	store, opened, err := r.Epochs.Windows(ctx)
	if err != nil {
		return nil, err
	}
	found := newReport(r.Limit)
	audit := &windows.Audit{
		Store: store,
		Uncounted: func(id, by string) {
			found.add(Difference{WindowLacks, id, "it is stored, and its window by " + by + " does not count it", r.Repair})
		},
		Surplus: func(at time.Time, by string) {
			found.add(Difference{WindowSurplus, at.UTC().Format(time.RFC3339Nano), "a window by " + by + " counts an order of this time that is not stored", r.Repair})
		},
	}
	if err := r.spillDues(ctx, audit); err != nil {
		return nil, err
	}
	if err := r.compareDues(ctx, audit); err != nil {
		return nil, err
	}
	_, now, err := r.Epochs.Windows(ctx)
	if err == nil && now.Keyspace != opened.Keyspace {
		err = windows.ErrStale
	}
	return found, err
}

func (r *run) spillDues(ctx context.Context, audit *windows.Audit) error {
	var rows [][]any
	spill := func() error {
		err := r.scratch.copy(ctx, "verify_dues", []string{"log", "shape", "entry", "at", "order"}, rows)
		rows = rows[:0]
		return err
	}
	err := audit.Each(ctx, func(d windows.Due) error {
		rows = append(rows, []any{d.Log, d.Shape, d.Entry, d.At, d.Order})
		if len(rows) < duesPerBatch {
			return nil
		}
		return spill()
	})
	if err != nil {
		return err
	}
	return spill()
}

func (r *run) compareDues(ctx context.Context, audit *windows.Audit) error {
	rows, err := r.scratch.conn.QueryContext(ctx, `SELECT log, shape, entry, at, "order" FROM verify_dues ORDER BY log`)
	if err != nil {
		return postgres.Classify(err)
	}
	defer func() { _ = rows.Close() }()
	var dues []windows.Due
	for rows.Next() {
		var d windows.Due
		if err := rows.Scan(&d.Log, &d.Shape, &d.Entry, &d.At, &d.Order); err != nil {
			return err
		}
		r.Checked.WindowEntries++
		dues = append(dues, d)
		if len(dues) < duesPerBatch {
			continue
		}
		if err := audit.Compare(ctx, dues); err != nil {
			return err
		}
		dues = dues[:0]
	}
	if err := rows.Err(); err != nil {
		return postgres.Classify(err)
	}
	defer audit.Finish()
	return audit.Compare(ctx, dues)
}
