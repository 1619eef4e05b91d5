package sink

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"sluice/middleware/postgres"
)

var (
	// ErrOldEpoch refuses orders that were scored under rules or windows that have
	// since been replaced. Were they stored, the new windows would never count them.
	ErrOldEpoch = errors.New("the rules or the windows changed while the order was scored")
	// ErrIDTaken refuses a batch in which some order's id is stored already.
	ErrIDTaken = errors.New("an order with that id is stored already")
)

// oldEpochCode is what admit_orders raises for ErrOldEpoch.
const oldEpochCode = "SL001"

// insertTimeout ends an insert on a connection that has gone silent.
const insertTimeout = time.Minute

// maxInserts run at once. The pieces of a split batch would otherwise take every connection of the pool.
const maxInserts = 4

// Insert stores all the rows or none, in one round trip.
func (s *Store) Insert(ctx context.Context, rows []*Row, epoch int64) error {
	ctx, cancel := context.WithTimeout(ctx, insertTimeout)
	defer cancel()
	if err := s.inserts.Acquire(ctx, 1); err != nil {
		return postgres.Classify(err)
	}
	defer s.inserts.Release(1)
	// In id order, or two workers' batches could deadlock.
	rows = slices.SortedFunc(slices.Values(rows), func(a, b *Row) int { return strings.Compare(a.ID, b.ID) })
	err := s.write(ctx, rows, epoch)
	pgErr, refused := errors.AsType[*pgconn.PgError](err)
	switch {
	case refused && pgErr.Code == oldEpochCode:
		return ErrOldEpoch
	case refused && pgErr.ConstraintName == "orders_pkey":
		return ErrIDTaken
	case err != nil:
		return postgres.Classify(err)
	}
	s.noteInserted(len(rows))
	return nil
}

// InsertMissing stores the rows whose ids are free. Of several with one id, it takes the first.
func (s *Store) InsertMissing(ctx context.Context, rows []*Row, epoch int64) error {
	ids := make([]string, len(rows))
	for i, row := range rows {
		ids[i] = row.ID
	}
	for {
		taken, err := s.Has(ctx, ids)
		if err != nil {
			return err
		}
		var missing []*Row
		seen := map[string]bool{}
		for i, row := range rows {
			if !taken[i] && !seen[row.ID] {
				missing = append(missing, row)
				seen[row.ID] = true
			}
		}
		if len(missing) == 0 {
			return nil
		}
		if err := s.Insert(ctx, missing, epoch); !errors.Is(err, ErrIDTaken) {
			return err
		}
	}
}
