package sink

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"sluice/handlers/order"
	"sluice/middleware"
	"sluice/middleware/batch"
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

type insertCall = batch.Call[insertion, bool]

// Insert stores the row unless its id is taken, and returns the row that holds the id.
func (s *Store) Insert(ctx context.Context, row *Row, epoch int64) (*Row, error) {
	t := tuples.Get().(*tuple)
	t.encode(row, epoch)
	inserted, err := s.inserts.Do(ctx, insertion{row, epoch, t.b})
	if err != nil {
		return row, err // a batch may yet read the tuple
	}
	if tuples.Put(t); inserted {
		return row, nil
	}
	holder, err := s.Find(ctx, row.ID)
	if err == nil && holder == nil {
		err = ErrOldEpoch
	}
	return holder, err
}

// insertAll leaves Out false for a row whose id is taken or whose epoch is over.
// It uses COPY, which costs half of what INSERT does but fails on a taken id.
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
		err := s.copyIn(ctx, rows, epoch)
		switch pgErr, refused := errors.AsType[*pgconn.PgError](err); {
		case refused && pgErr.Code == oldEpochCode:
			return nil
		case refused && pgErr.ConstraintName == "orders_pkey":
			s.expectTaken = true
			continue
		case err != nil:
			return middleware.FromPostgres(err)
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

// copyIn is one round trip and one transaction.
func (s *Store) copyIn(ctx context.Context, rows []*insertCall, epoch int64) error {
	s.buffer = append(s.buffer[:0], copyHeader...)
	counts, added := map[order.Status]int{}, sums{}
	for _, row := range rows {
		s.buffer = append(s.buffer, row.In.encoded...)
		counts[row.In.Status]++
		added.add(row.In.Row)
	}
	s.buffer = append(s.buffer, copyTrailer...)
	sql := fmt.Sprintf(`COPY orders (%s) FROM STDIN (FORMAT binary); SELECT admit_orders(%d, %d, %d, %d, '%x')`,
		copyColumns, epoch, counts[order.Confirmed], counts[order.Review], counts[order.Declined], added.json())

	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Raw(func(raw any) error {
		_, err := raw.(*stdlib.Conn).Conn().PgConn().CopyFrom(ctx, bytes.NewReader(s.buffer), sql)
		return err
	})
}
