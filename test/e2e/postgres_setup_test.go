package e2e

import (
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/pressly/goose/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/servers"
)

// asRole returns the system with its processes logging in as the role.
func (s *system) asRole(role string) (_ *system, databaseURL string) {
	databaseURL = changeURL(s.T, s.database, func(u *url.URL) { u.User = url.UserPassword(role, "secret") })
	return s.with(s.T, "SLUICE_DATABASE_URL="+databaseURL), databaseURL
}

func (s *system) databaseName() string { return query[string](s, `SELECT current_database()`)[0] }

// grantAsDocumented runs the statements of the manual, in a database that gives nothing to PUBLIC.
func (s *system) grantAsDocumented(role string) {
	manual, err := os.ReadFile("../../docs/operations/connections.md")
	require.NoError(s, err)
	statements := regexp.MustCompile("(?s)```sql\n(.*?)```").FindSubmatch(manual)
	require.NotNil(s, statements)
	s.exec(`REVOKE ALL ON DATABASE ` + s.databaseName() + ` FROM PUBLIC; REVOKE ALL ON SCHEMA public FROM PUBLIC`)
	s.exec(strings.NewReplacer("sluice_app", role, "shop", s.databaseName()).Replace(string(statements[1])))
	s.Cleanup(func() { // a role belongs to the server, which other tests share
		_, err := s.db.Exec(`DROP OWNED BY ` + role + ` CASCADE; DROP ROLE ` + role)
		assert.NoError(s, err)
	})
}

// migrateAsReleased runs the first release's migrations with the role's own search_path, as that release did.
func migrateAsReleased(t *testing.T, databaseURL string) error {
	db, err := sql.Open("pgx", databaseURL)
	require.NoError(t, err)
	defer db.Close()
	provider, err := goose.NewProvider(goose.DialectPostgres, db, os.DirFS("../../migrations"), goose.WithTableName("sluice_migrations"))
	require.NoError(t, err)
	_, err = provider.UpTo(t.Context(), 12)
	return err
}

func (s *system) schemasOf(tables ...string) []string {
	return query[string](s, `SELECT DISTINCT schemaname::text FROM pg_tables WHERE tablename = ANY($1)`, tables)
}

var lateTables = []string{"order_payments", "api_keys", "sessions", "open_letter_counts", "process_health"}

func TestTheDocumentedPrivilegesAreEnoughAndARoleNamedLikeASchemaSplitsNothing(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	s.grantAsDocumented("notify")
	limited, _ := s.asRole("notify")
	limited.works()
	limited.exits(0, limited.program, "verify", "--repair")
	assert.Equal(t, []string{"public"}, s.schemasOf(append(lateTables, "sluice_migrations", "installation")...))
}

func TestTablesThatTheFirstReleasePutElsewhereOpenWhole(t *testing.T) {
	t.Parallel()
	for role, home := range map[string]string{"payments": "public", "ledger": "public", "audit": "public", "tenant": "Fraud Team"} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			s := newSystem(t, addresses{})
			s.grantAsDocumented(role)
			limited, address := s.asRole(role)
			if home != "public" {
				s.exec(fmt.Sprintf(`CREATE SCHEMA %[1]q AUTHORIZATION %[2]s; ALTER ROLE %[2]s SET search_path = %[1]q, public`, home, role))
			}
			require.NoError(t, migrateAsReleased(t, address))
			if home == "public" {
				require.Error(t, migrateAsReleased(t, address), "a second start left empty copies of the first tables")
			}
			s.exec(fmt.Sprintf(`INSERT INTO %q.api_keys (id, name, role, hash) VALUES ('aaaaaaaa', 'from before', 'admin', sha256('x'))`,
				s.schemasOf("api_keys")[0]))
			installation := fmt.Sprintf(`SELECT id FROM %q.installation`, home)
			before := query[string](s, installation)

			n := limited.serve()
			n.score(`"customer":"a","price":1`)
			assert.Contains(t, n.cli("keys", "list"), "from before")
			n.cli("verify")
			assert.Equal(t, before, query[string](s, installation))
			assert.Equal(t, []int{1}, query[int](s, fmt.Sprintf(`SELECT count(*) FROM %q.orders`, home)))
			assert.Equal(t, []string{home}, s.schemasOf(lateTables...))
		})
	}
}

func TestTheDatabasesTimeoutsCutNoLongWorkShort(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	s.exec(`SELECT`) // the test's own session is older than the settings
	for _, timeout := range []string{"statement_timeout", "lock_timeout", "idle_session_timeout"} {
		s.exec(`ALTER DATABASE ` + s.databaseName() + ` SET ` + timeout + ` = 1000`)
	}
	// Each migration's first step, and each rebuild's, outlasts them.
	s.exec(`CREATE FUNCTION slow() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(1.2); END $$;
		CREATE EVENT TRIGGER slow ON ddl_command_start WHEN TAG IN ('CREATE SCHEMA') EXECUTE FUNCTION slow()`)
	n := s.serve()
	n.score(`"customer":"a","price":1,"ip":"203.0.113.7"`)
	s.exec(`CREATE FUNCTION slow_rebuild() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(1.2); RETURN NULL; END $$;
		CREATE TRIGGER slow BEFORE UPDATE ON scoring_state EXECUTE FUNCTION slow_rebuild()`)
	require.NoError(t, s.redisClient().FlushAll(t.Context()).Err())
	assert.EqualValues(t, "2", n.score(`"customer":"a","price":1,"ip":"203.0.113.7"`).Features["ip_orders"])
	s.verify(0, s.program, "--repair")
	assert.NotContains(t, n.Log(), "timeout")
}

func TestAReadOnlyPostgresFailsTheProbeAndIsLeftForThePrimary(t *testing.T) {
	t.Parallel()
	postgres := servers.OwnPostgres(t, servers.PostgresOptions{})
	s := newSystem(t, addresses{database: postgres.URL()})
	n := s.serve()
	n.score(`"customer":"a","price":1`)
	const sessions = `SELECT pid FROM pg_stat_activity WHERE application_name = 'sluice' AND query NOT LIKE 'LISTEN%'`
	before := query[int](s, sessions)

	s.exec(`ALTER SYSTEM SET default_transaction_read_only = on`)
	s.exec(`SELECT pg_reload_conf()`)
	n.awaitDown("postgres")
	expect[orderJSON](n, 201, n.post("/orders", `{"customer":"a","price":2}`))
	eventually(t, "the read-only connections have left the pool", func() bool {
		return len(query[int](s, sessions+` AND pid = ANY($1)`, before)) == 0
	})

	s.exec(`ALTER SYSTEM RESET default_transaction_read_only`)
	s.exec(`SELECT pg_reload_conf()`)
	n.settle(2, 0)
	n.awaitNothingStuck()
}

func (n *node) awaitDown(server string) {
	n.t.Helper()
	eventually(n.t, "/ready names "+server, func() bool {
		r := n.do("GET", "/ready", "")
		return r.status == 503 && strings.Contains(string(r.body), `"down":["`+server+`"]`)
	})
}
