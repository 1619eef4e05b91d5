package postgres

import (
	"database/sql"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/middleware/fault"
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
		err = Classify(err)
		assert.Equal(t, [2]bool{outage, !outage}, [2]bool{fault.IsOutage(err), fault.IsPermanent(err)}, "%s: %v", statement, err)
	}
}

func TestMain(m *testing.M) { servers.Main(m) }

func TestOnlyErrorsAboutTheDataBlameAMessage(t *testing.T) {
	for code, want := range map[string][2]bool{ // permanent, outage
		"22021": {true, false}, "23514": {true, false}, "P0001": {false, false},
		"40P01": {false, true}, "53100": {false, true}, "25006": {false, true}, "57P01": {false, true}, "42P01": {false, true},
	} {
		err := Classify(&pgconn.PgError{Code: code})
		assert.Equal(t, want, [2]bool{fault.IsPermanent(err), fault.IsOutage(err)}, code)
	}
}
