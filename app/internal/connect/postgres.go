package connect

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"

	"sluice/app/internal/config"
	"sluice/migrations"
)

// MaxConnections is the size of a process's pool.
const MaxConnections = 16

// sessionSettings are applied to each new connection.
// Timeouts set on the role or the database would make a migration, a rebuild or a verify start again for ever.
// pg_settings lists transaction_timeout only from PostgreSQL 17.
// A process that freezes inside a transaction loses its locks after the idle timeout.
// One whose host dies loses them once the keep-alives fail.
// JIT takes longer to compile Sluice's queries than they take to run.
const sessionSettings = `SET statement_timeout = 0; SET lock_timeout = 0; SET idle_session_timeout = 0;
	SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'transaction_timeout';
	SET idle_in_transaction_session_timeout = '15s'; SET jit = off;
	SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
	` + migrations.SetSearchPath

// OpenPostgres returns a pool that connects on its first use.
func OpenPostgres(url string) (*sqlx.DB, error) {
	cfg, err := pgx.ParseConfig(url)
	if err != nil || config.HasStrayAt(url) || hasStrayParameter(cfg.RuntimeParams) {
		// The library's message quotes the URL, which may hold a password.
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			return nil, fmt.Errorf("SLUICE_DATABASE_URL names a file that cannot be read: %w", cause)
		}
		return nil, errors.New("SLUICE_DATABASE_URL must look like postgres://user:password@host:5432/database?sslmode=verify-full, " +
			"with special characters percent-encoded")
	}
	if cfg.ConnectTimeout == 0 {
		cfg.ConnectTimeout = 5 * time.Second
	}
	if cfg.RuntimeParams["application_name"] == "" {
		cfg.RuntimeParams["application_name"] = "sluice"
	}
	cfg.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite // of several hosts, it finds the primary
	db := stdlib.OpenDB(*cfg, stdlib.OptionAfterConnect(setUpSession), stdlib.OptionResetSession(dropIfReadOnly))
	db.SetMaxOpenConns(MaxConnections)
	db.SetMaxIdleConns(MaxConnections)
	db.SetConnMaxIdleTime(time.Minute)
	return sqlx.NewDb(db, "pgx"), nil
}

var parameterName = regexp.MustCompile(`^[\w.]+$`)

// hasStrayParameter reports whether part of an unescaped password was parsed as a parameter, which errors would quote.
func hasStrayParameter(parameters map[string]string) bool {
	for name := range parameters {
		if !parameterName.MatchString(name) {
			return true
		}
	}
	return false
}

func setUpSession(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, sessionSettings)
	return err
}

// dropIfReadOnly takes a connection out of the pool once its server has been demoted.
// The server announces both settings whenever they change, so this costs no round trip.
func dropIfReadOnly(_ context.Context, conn *pgx.Conn) error {
	status := conn.PgConn().ParameterStatus
	if status("in_hot_standby") == "on" || status("default_transaction_read_only") == "on" {
		return driver.ErrBadConn
	}
	return nil
}

// probePostgres fails unless the server takes writes.
func (c Clients) probePostgres(ctx context.Context) error {
	var readOnly bool
	if err := c.DB.GetContext(ctx, &readOnly, `SELECT current_setting('transaction_read_only')::boolean`); err != nil {
		return err
	}
	if readOnly {
		return pgconn.ErrReadOnlyConnection
	}
	return nil
}
