package sink

import (
	"testing"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/handlers/order"
	"sluice/middleware/postgres"
	"sluice/test/servers"
)

func TestEachTextFieldIsStoredAndErased(t *testing.T) {
	db, ctx := servers.MigratedDB(t), t.Context()
	s, row := New(db), newRow("", 0)
	for _, f := range order.TextFields {
		f.Set(&row.Order, "the "+f.Name)
	}
	require.NoError(t, s.Insert(ctx, []*Row{row}, firstEpoch))
	stored, err := s.Find(ctx, row.ID)
	require.NoError(t, err)
	assert.Equal(t, string(row.AppendJSON(nil)), string(stored.AppendJSON(nil)))

	require.NoError(t, postgres.InTx(ctx, db, func(tx *sqlx.Tx) error {
		_, err := Erase(ctx, tx, []*Row{stored})
		return err
	}))
	erased, err := s.Find(ctx, row.ID)
	require.NoError(t, err)
	assert.Equal(t, string(row.Erase().AppendJSON(nil)), string(erased.AppendJSON(nil)))
	for _, f := range order.TextFields {
		assert.Equal(t, f.Name == "id" || f.Name == "currency", f.Get(&erased.Order) != "", f.Name)
	}
}
