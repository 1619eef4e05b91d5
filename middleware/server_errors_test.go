package middleware

import (
	"context"
	"database/sql"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/servers"
)

func TestAValueThatIsTooLargeIsTheMessagesFaultAndTheServersLimitsAreNot(t *testing.T) {
	db, err := sql.Open("pgx", servers.Postgres(t))
	require.NoError(t, err)
	defer db.Close()
	_, err = db.Exec(`CREATE TABLE indexed (v text PRIMARY KEY); CREATE TABLE parted (n int) PARTITION BY RANGE (n);
		CREATE SEQUENCE used_up MAXVALUE 2; SELECT setval('used_up', 2)`)
	require.NoError(t, err)
	const noise = `INSERT INTO indexed SELECT string_agg(md5(i::text), '') FROM generate_series(1, %d) i`
	for statement, outage := range map[string]bool{
		fmt.Sprintf(noise, 120):             false, // too large for a B-tree
		fmt.Sprintf(noise, 1000):            false, // for any index
		`SELECT repeat('[', 100000)::jsonb`: false,
		`INSERT INTO parted VALUES (1)`:     true,
		`SELECT nextval('used_up')`:         true,
	} {
		_, err := db.Exec(statement)
		err = FromPostgres(err)
		assert.Equal(t, [2]bool{outage, !outage}, [2]bool{IsOutage(err), IsPermanent(err)}, "%s: %v", statement, err)
	}
}

// redisError is an error that Redis has answered.
type redisError string

func (e redisError) Error() string { return string(e) }
func (redisError) RedisError()     {}

func TestAServersFaultThatAHandlerLeavesUnmarkedMakesNoDeadLetter(t *testing.T) {
	for name, fault := range map[string]error{
		"wraparound":    &pgconn.PgError{Code: "54000", File: "varsup.c"},
		"a full disk":   Permanent(&pgconn.PgError{Code: "53100"}),
		"out of memory": redisError("OOM command not allowed when used memory > 'maxmemory'"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, attempts := newBench(), 0
			h := b.wrap(t, func(context.Context, string) error {
				if attempts++; attempts <= MaxFaults {
					return fmt.Errorf("store: %w", fault)
				}
				return nil
			})
			require.NoError(t, deliver(t.Context(), h, "p"))
			assert.Empty(t, b.letters)
		})
	}
}
