package restore

import (
	"cmp"
	"context"
	"errors"

	"github.com/jmoiron/sqlx"

	"sluice/app/verify"
	"sluice/handlers/scoring/state"
	"sluice/middleware/postgres"
)

// CheckAtStart looks for a restore, and sets the hold if there was one. That is no error: a held process still accepts orders.
func CheckAtStart(ctx context.Context, verifier *verify.Verifier, hold *Hold) error {
	err := verifier.CheckRestore(ctx)
	if errors.Is(err, state.ErrHeld) {
		hold.held.Store(true)
		_, err = verifier.RestoreRevocations(ctx) // the backup itself may have been made during a hold
	}
	return err
}

// identitySQL changes when the server restarts, or when the database or its tables are made anew.
const identitySQL = `
	SELECT concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()), oid, (SELECT tableoid FROM installation))
	FROM pg_database WHERE datname = current_database()`

// CheckOnChange returns a chore that looks for a restore whenever the database's identity changes.
// A failover can be so quick that no query fails.
func CheckOnChange(db *sqlx.DB, verifier *verify.Verifier) func(context.Context) error {
	var checked string
	return func(ctx context.Context) error {
		var identity string
		if err := db.GetContext(ctx, &identity, identitySQL); err != nil {
			return postgres.Classify(err)
		}
		checked = cmp.Or(checked, identity) // CheckAtStart has covered the first
		if identity == checked {
			return nil
		}
		if err := verifier.CheckRestore(ctx); err != nil && !errors.Is(err, state.ErrHeld) {
			return err
		}
		checked = identity
		return nil
	}
}
