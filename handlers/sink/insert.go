package sink

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"sluice/middleware/groupcommit"
	"sluice/middleware/postgres"
)

// ErrOldEpoch refuses an order that was scored under rules or windows that have
// since been replaced. Were it stored, the new windows would never count it.
var ErrOldEpoch = errors.New("the rules or the windows changed while the order was scored")

// oldEpochCode is what admit_orders raises for ErrOldEpoch.
const oldEpochCode = "SL001"

type insertion struct {
	*Row
	epoch   int64
	encoded []byte
}

type insertCall = groupcommit.Call[insertion, bool]

// Insert stores the row unless its id is taken, and returns the row that holds the id.
func (s *Store) Insert(ctx context.Context, row *Row, epoch int64) (*Row, error) {
	t := tuples.Get().(*tuple)
	t.encode(row, epoch)
	inserted, err := s.inserts.Do(ctx, insertion{row, epoch, t.b})
	if err != nil {
		return row, err // a batch may yet read the tuple
	}
	tuples.Put(t)
	if inserted {
		return row, nil
	}
	holder, err := s.Find(ctx, row.ID)
	if err == nil && holder == nil {
		err = ErrOldEpoch
	}
	return holder, err
}

// insertAll leaves Out false for a row whose id is taken or whose epoch is over.
// A taken id fails the whole batch.
// Those are rare, so it looks for them only once it has met one.
func (s *Store) insertAll(ctx context.Context, calls []insertCall) error {
	rows, epoch := newest(calls)
	for {
		if s.expectTaken {
			free, err := s.withoutTaken(ctx, rows)
			if err != nil {
				return err
			}
			s.expectTaken, rows = len(free) < len(rows), free
		}
		if len(rows) == 0 {
			return nil
		}
		err := s.write(ctx, rows, epoch)
		switch pgErr, refused := errors.AsType[*pgconn.PgError](err); {
		case refused && pgErr.Code == oldEpochCode:
			return nil
		case refused && pgErr.ConstraintName == "orders_pkey":
			s.expectTaken = true
			continue
		case err != nil:
			return postgres.Classify(err)
		}
		for _, row := range rows {
			row.Out = true
		}
		s.noteInserted(len(rows))
		return nil
	}
}

// newest returns the calls of the latest epoch, each id once. They are in id
// order, or two workers' batches could deadlock.
func newest(calls []insertCall) (rows []*insertCall, epoch int64) {
	rows = make([]*insertCall, len(calls))
	for i := range calls {
		rows[i], epoch = &calls[i], max(epoch, calls[i].In.epoch)
	}
	rows = slices.DeleteFunc(rows, func(row *insertCall) bool { return row.In.epoch != epoch })
	slices.SortFunc(rows, func(a, b *insertCall) int { return cmp.Compare(a.In.ID, b.In.ID) })
	return slices.CompactFunc(rows, func(a, b *insertCall) bool { return a.In.ID == b.In.ID }), epoch
}

func (s *Store) withoutTaken(ctx context.Context, rows []*insertCall) (free []*insertCall, err error) {
	ids := make([]string, len(rows))
	for i, row := range rows {
		ids[i] = row.In.ID
	}
	taken, err := s.Has(ctx, ids)
	for i := range taken {
		if !taken[i] {
			free = append(free, rows[i])
		}
	}
	return free, err
}
