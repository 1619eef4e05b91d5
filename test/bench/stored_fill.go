package main

import (
	"context"
	"encoding/binary"
	"errors"
	"net/netip"
	"strconv"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"sluice/handlers/order"
	"sluice/handlers/sink"
)

// fill stores n orders in the index period of the new ones, before them.
// Sluice scores the first few, and the rest are copies of their rows.
func (t *turn) fill(ctx context.Context, n int) error {
	step := storedSpan / time.Duration(n)
	originals := t.shoppers("old").paced(periodStart, step).take(min(n, 20_000))
	if err := t.openWith(ctx, originals); err != nil {
		return err
	}
	if err := t.serve(); err != nil {
		return err
	}
	if err := errors.Join(t.await(ctx, len(originals)), t.last().Kill()); err != nil {
		return err
	}
	ids := make([]string, len(originals))
	for i := range originals {
		ids[i] = originals[i].Order.ID
	}
	store := sink.New(t.db)
	rows, err := store.FindAll(ctx, ids)
	if err != nil {
		return err
	}
	if err := t.withoutIndexes(ctx, func() error { return t.insertCopies(ctx, store, rows, n, step) }); err != nil {
		return err
	}
	if err := store.AddUp(ctx); err != nil {
		return err
	}
	if _, err := t.db.ExecContext(ctx, `VACUUM (FREEZE, ANALYZE)`); err != nil {
		return err
	}
	return t.check(ctx, n, n)
}

// insertCopies goes through Sluice's own insert, so that index keys and counters are right.
func (t *turn) insertCopies(ctx context.Context, store *sink.Store, originals []*sink.Row, n int, step time.Duration) error {
	var epoch int64
	if err := t.db.GetContext(ctx, &epoch, `SELECT epoch FROM scoring_state`); err != nil {
		return err
	}
	const batchRows = 2048
	all, ctx := errgroup.WithContext(ctx)
	all.SetLimit(2)
	for first := len(originals); first < n && ctx.Err() == nil; first += batchRows {
		all.Go(func() error {
			var rows []*sink.Row
			for i := first; i < min(n, first+batchRows); i++ {
				at := periodStart.Add(time.Duration(i+1) * step).Truncate(time.Microsecond)
				rows = append(rows, copyOf(*originals[i%len(originals)], i/len(originals), at))
			}
			return store.Insert(ctx, rows, epoch)
		})
	}
	return all.Wait()
}

// copyOf gives each generation of copies entities of its own, but for the merchants.
func copyOf(row sink.Row, generation int, at time.Time) *sink.Row {
	prefix := strconv.Itoa(generation) + "_"
	row.ID, row.CreatedAt, row.ScoredAt = order.NewID(), at, at
	row.Customer, row.Card, row.Email, row.Device = prefix+row.Customer, prefix+row.Card, prefix+row.Email, prefix+row.Device
	ip := [16]byte{15: 1}
	binary.BigEndian.PutUint64(ip[:], 0xfd<<56|xxh3.HashStringSeed(row.IP, uint64(generation))>>8)
	row.IP = netip.AddrFrom16(ip).String()
	row.Hash = row.Order.Hash()
	return &row
}

// withoutIndexes builds the secondary indexes after work, which is far cheaper than keeping them up.
func (t *turn) withoutIndexes(ctx context.Context, work func() error) error {
	var indexes []struct{ Name, Definition string }
	err := t.db.SelectContext(ctx, &indexes, `
		SELECT indexrelid::regclass::text AS name, pg_get_indexdef(indexrelid) AS definition
		FROM pg_index WHERE indrelid = 'orders'::regclass AND NOT indisunique`)
	for i := 0; i < len(indexes) && err == nil; i++ {
		_, err = t.db.ExecContext(ctx, `DROP INDEX `+indexes[i].Name)
	}
	if err == nil {
		err = work()
	}
	if err != nil {
		return err
	}
	var all errgroup.Group
	for _, index := range indexes {
		all.Go(func() error {
			_, err := t.db.ExecContext(ctx, `SET LOCAL maintenance_work_mem = '256MB'; `+index.Definition)
			return err
		})
	}
	return all.Wait()
}
