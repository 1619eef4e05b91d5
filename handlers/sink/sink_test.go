package sink

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"sluice/handlers/order"
	"sluice/middleware/fault"
	"sluice/test/servers"
)

func TestMain(m *testing.M) { servers.Main(m) }

const firstEpoch = 1

func newRow(id string, score int64) *Row {
	return &Row{BaseCurrency: "USD", Scored: order.Scored{
		Order:    order.Order{ID: id, Customer: "c", Quantity: 1, Currency: "USD", Status: order.Confirmed, CreatedAt: time.UnixMicro(1).UTC()},
		Decision: order.Decision{Verdict: order.Confirmed, Score: score},
	}}
}

func TestARowReadsBackAsItWasWritten(t *testing.T) {
	s, ctx := New(servers.MigratedDB(t)), t.Context()
	decimal := rapid.Custom(func(t *rapid.T) order.Decimal {
		d, _ := order.ParseDecimal(rapid.StringMatching(`[0-9]{1,13}(\.[0-9]{1,9})?`).Draw(t, "digits"))
		return d
	})
	text := rapid.StringMatching(`[^\x00]{0,12}`)
	rapid.Check(t, func(t *rapid.T) {
		row := newRow(order.NewID(), rapid.Int64().Draw(t, "score"))
		row.Price, row.History = decimal.Draw(t, "price"), rapid.Bool().Draw(t, "history")
		row.CreatedAt = time.UnixMicro(rapid.Int64Range(-6e16, 2e15).Draw(t, "time")).UTC()
		for _, field := range []*string{&row.Product, &row.Merchant, &row.Card, &row.Email, &row.IP, &row.Device, &row.Country} {
			*field = text.Draw(t, "text")
		}
		if rapid.Bool().Draw(t, "more") {
			row.BaseAmount = order.NumberValue(decimal.Draw(t, "amount"))
			row.Attributes = order.Values{{Name: text.Draw(t, "name"), Value: row.BaseAmount}}
			row.Features, row.Reasons = row.Attributes, order.Reasons{{Rule: "r", Values: order.Values{{Name: "gone"}}}}
		}
		row.Hash = row.Order.Hash()
		err := s.Insert(ctx, []*Row{row}, firstEpoch)
		require.NoError(t, err)
		read, err := s.Find(ctx, row.ID)
		require.NoError(t, err)
		require.Equal(t, string(row.AppendJSON(nil)), string(read.AppendJSON(nil)))
		require.Equal(t, []any{row.Hash, row.BaseAmount.String()}, []any{read.Hash, read.BaseAmount.String()})
	})
}

func TestWorkersThatRaceInOppositeOrdersAgreeOnOneRow(t *testing.T) {
	db := servers.MigratedDB(t)
	const count = 2000
	var all sync.WaitGroup
	for worker, s := range []*Store{New(db), New(db)} {
		var rows []*Row
		for i := range count {
			rows = append(rows, newRow(fmt.Sprint(i), int64(worker)))
		}
		if worker == 1 {
			slices.Reverse(rows)
		}
		all.Go(func() { assert.NoError(t, s.InsertMissing(t.Context(), rows, firstEpoch)) })
	}
	all.Wait()
	counts, err := New(db).Counts(t.Context())
	require.NoError(t, err)
	assert.EqualValues(t, count, counts[order.Confirmed])
}

func TestABatchIsStoredWholeOrNotAtAll(t *testing.T) {
	db, ctx := servers.MigratedDB(t), t.Context()
	s := New(db)
	require.NoError(t, s.Insert(ctx, []*Row{newRow("taken", 0)}, firstEpoch))
	bad := newRow("bad", 0)
	bad.Product = "\x00"

	assert.True(t, fault.IsPermanent(s.Insert(ctx, []*Row{newRow("good", 0), bad}, firstEpoch)))
	assert.ErrorIs(t, s.Insert(ctx, []*Row{newRow("good", 0), newRow("taken", 1)}, firstEpoch), ErrIDTaken)
	db.MustExec(`UPDATE scoring_state SET epoch = epoch + 1`)
	assert.ErrorIs(t, s.Insert(ctx, []*Row{newRow("good", 0), newRow("late", 0)}, firstEpoch), ErrOldEpoch)
	assert.ErrorIs(t, s.Insert(ctx, []*Row{newRow("good", 0)}, firstEpoch), ErrOldEpoch)

	stored, err := s.Has(ctx, []string{"taken", "good", "bad", "late"})
	require.NoError(t, err)
	assert.Equal(t, []bool{true, false, false, false}, stored)
}

func TestALoneRowWaitsForItsIDBeforeItLocksACounter(t *testing.T) {
	db, ctx := servers.MigratedDB(t), t.Context()
	s := New(db)
	err := s.Insert(ctx, []*Row{newRow("first", 0)}, firstEpoch)
	require.NoError(t, err)
	other := db.MustBegin()
	other.MustExec(`UPDATE orders SET id = 'taken'`)
	var lone sync.WaitGroup
	lone.Go(func() {
		assert.ErrorIs(t, s.Insert(ctx, []*Row{newRow("taken", 1)}, firstEpoch), ErrIDTaken)
	})
	require.Eventually(t, func() (waiting bool) {
		err := db.Get(&waiting, `SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'`)
		return err == nil && waiting
	}, time.Minute, 10*time.Millisecond)
	_, err = other.Exec(`LOCK order_counts NOWAIT`)
	assert.NoError(t, err)
	require.NoError(t, other.Commit())
	lone.Wait()
}
