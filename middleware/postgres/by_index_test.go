package postgres

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/servers"
)

func TestAPlanMadeForAnEmptyTableUsesItsIndexAndTheSettingsDoNotLast(t *testing.T) {
	db := sqlx.MustOpen("pgx", servers.Postgres(t))
	defer db.Close()
	db.SetMaxOpenConns(1)
	db.MustExec(`CREATE TABLE items (id text PRIMARY KEY)`)
	db.MustExec(`VACUUM ANALYZE items`)
	var plan string
	scan := func(rows pgx.Rows) error {
		var line string
		err := rows.Scan(&line)
		plan += line
		return err
	}
	require.NoError(t, QueryByIndex(t.Context(), db, scan, `EXPLAIN SELECT FROM items WHERE id = ANY($1)`, []string{"a", "b"}))
	assert.Contains(t, plan, "items_pkey")

	var settings string
	require.NoError(t, db.Get(&settings, `SELECT current_setting('enable_seqscan') || ' ' || current_setting('plan_cache_mode')`))
	assert.Equal(t, "on auto", settings)
}
