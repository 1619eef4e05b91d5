// Package migrations holds the database's schema.
package migrations

import (
	"context"
	"database/sql"
	"embed"
	"errors"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

//go:embed *.sql
var files embed.FS

// ErrNewer refuses a database that a later release has migrated.
var ErrNewer = errors.New("the database was migrated by a newer release of Sluice; upgrade this one")

// SetSearchPath must begin each session. It fixes the session's search_path, with the services' schemas last.
// The default path starts with the role's name, so a role named payments would otherwise
// change schemas as soon as a migration has made that one.
const SetSearchPath = `SELECT set_config('search_path',
		string_agg(quote_ident(name), ', ' ORDER BY name IN ('audit', 'payments', 'notify', 'ledger'), place), false)
	FROM unnest(current_schemas(false)) WITH ORDINALITY AS path (name, place)`

// Apply brings the database up to date. Processes that start together take turns.
func Apply(ctx context.Context, db *sql.DB) error {
	const pollSeconds, polls = 1, 3600
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(pollSeconds, polls))
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, db, files,
		goose.WithSessionLocker(locker), goose.WithTableName("sluice_migrations"), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	applied, known, err := provider.GetVersions(ctx)
	if err == nil && applied > known {
		return ErrNewer
	}
	return err
}
