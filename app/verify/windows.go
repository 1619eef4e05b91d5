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

const entriesPerBatch = 5000

// checkWindows compares the windows in Redis with the rows. It reads the rows first, as an order is counted before it is stored.
func (r *run) checkWindows(ctx context.Context) error {
	before, err := r.idleOffsets(ctx)
	if err != nil {
		return err
	}
	found, err := r.auditWindows(ctx)
	if errors.Is(err, windows.ErrStale) || errors.Is(err, state.ErrHeld) {
		// No order is scored against these windows.
		r.note("the windows were not checked, as they are to be rebuilt before the next order is scored")
		return nil
	} else if err != nil {
		return err
	}
	after, err := r.idleOffsets(ctx)
	if err != nil {
		return err
	}
	r.merge(found, WindowLacks)
	if before != nil && slices.Equal(before, after) {
		r.merge(found, WindowSurplus)
	} else {
		r.note("orders were in flight, so the windows were checked only for orders that they lack")
	}
	if r.Repair && r.Counts[WindowLacks].Found+r.Counts[WindowSurplus].Found > 0 {
		return r.Epochs.Renew(ctx)
	}
	return nil
}

// idleOffsets returns the scoring groups' offsets, or nil if they have a backlog.
func (r *run) idleOffsets(ctx context.Context) (ends []consumer.OffsetRange, err error) {
	for _, sub := range []Subscription{r.Incoming, r.Replays} {
		_, ahead, err := r.Kafka.Split(ctx, sub.Group, sub.Topic)
		if err != nil || countOffsets(ahead) > 0 {
			return nil, err
		}
		ends = append(ends, ahead...)
	}
	return ends, nil
}

// auditWindows returns a report of its own, which is dropped if the windows are replaced meanwhile.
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
			detail := "a window by " + by + " counts an order of this time that is not stored"
			found.add(Difference{WindowSurplus, at.UTC().Format(time.RFC3339Nano), detail, r.Repair})
		},
	}
	if err := r.saveExpected(ctx, audit); err != nil {
		return nil, err
	}
	if err := r.compareExpected(ctx, audit); err != nil {
		return nil, err
	}
	_, now, err := r.Epochs.Windows(ctx)
	if err == nil && now.Keyspace != opened.Keyspace {
		err = windows.ErrStale
	}
	return found, err
}

// saveExpected writes the entries that the windows should have to a temporary table, which sorts them by log.
func (r *run) saveExpected(ctx context.Context, audit *windows.Audit) error {
	var rows [][]any
	flush := func() error {
		err := r.scratch.copy(ctx, "verify_expected", []string{"log", "shape", "entry", "at", "order"}, rows)
		rows = rows[:0]
		return err
	}
	err := audit.Each(ctx, func(d windows.Due) error {
		rows = append(rows, []any{d.Log, d.Shape, d.Entry, d.At, d.Order})
		if len(rows) < entriesPerBatch {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

func (r *run) compareExpected(ctx context.Context, audit *windows.Audit) error {
	rows, err := r.scratch.conn.QueryContext(ctx, `SELECT log, shape, entry, at, "order" FROM verify_expected ORDER BY log`)
	if err != nil {
		return postgres.Classify(err)
	}
	defer func() { _ = rows.Close() }()
	var entries []windows.Due
	for rows.Next() {
		var d windows.Due
		if err := rows.Scan(&d.Log, &d.Shape, &d.Entry, &d.At, &d.Order); err != nil {
			return err
		}
		r.Checked.WindowEntries++
		entries = append(entries, d)
		if len(entries) < entriesPerBatch {
			continue
		}
		if err := audit.Compare(ctx, entries); err != nil {
			return err
		}
		entries = entries[:0]
	}
	if err := rows.Err(); err != nil {
		return postgres.Classify(err)
	}
	defer audit.Finish()
	return audit.Compare(ctx, entries)
}
