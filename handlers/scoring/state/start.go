package state

import (
	"context"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/audit"
	"sluice/handlers/scoring/rules"
)

// startWithFile makes the file live, unless it is the one that was given last
// time: a restart must not undo a later change.
func startWithFile(ctx context.Context, tx *sqlx.Tx, source string) error {
	var sameFile bool
	if err := tx.GetContext(ctx, &sameFile, `SELECT start_source IS NOT DISTINCT FROM $1 FROM scoring_state`, source); err != nil {
		return err
	}
	if !sameFile {
		if err := applyAtStart(ctx, tx, source); err != nil {
			return err
		}
	}
	_, err := tx.ExecContext(ctx, `UPDATE scoring_state SET start_source = $1, follows_builtin = false`, source)
	return err
}

// startWithBuiltin makes this release's built-in rules live, once, where nobody has ever chosen any rules.
func startWithBuiltin(ctx context.Context, tx *sqlx.Tx) error {
	source := string(rules.Builtin())
	var due bool
	err := tx.GetContext(ctx, &due,
		`SELECT follows_builtin AND NOT EXISTS (SELECT FROM rule_versions WHERE source = $1) FROM scoring_state`, source)
	if err != nil || !due {
		return err
	}
	if err := applyAtStart(ctx, tx, source); err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `UPDATE scoring_state SET start_source = NULL`)
	return err
}

// applyAtStart switches at once. Workers fill any new windows before they score.
func applyAtStart(ctx context.Context, tx *sqlx.Tx, source string) error {
	var from, to int64
	err := tx.QueryRowContext(ctx, `
		WITH added AS (INSERT INTO rule_versions (source) VALUES ($1) RETURNING version)
		UPDATE scoring_state SET epoch = epoch + 1, rules_version = added.version,
			earlier_versions = array_remove(earlier_versions || rules_version, NULL)
		FROM added RETURNING coalesce(earlier_versions[cardinality(earlier_versions)], 0), rules_version`, source).Scan(&from, &to)
	if err != nil {
		return err
	}
	return recordSwitch(audit.WithActor(ctx, "startup"), tx, "rules.apply", from, to)
}
