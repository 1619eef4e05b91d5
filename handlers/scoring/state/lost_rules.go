package state

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/scoring/rules"
	"sluice/middleware/postgres"
)

// AsOf returns the rules that a version named at some time, or nil if they are lost.
func (b *Rulebook) AsOf(ctx context.Context, number int64, at time.Time) (*rules.Set, error) {
	var sources [][]byte
	err := b.db.SelectContext(ctx, &sources, `SELECT source FROM rule_versions WHERE version = $1 AND created_at <= $2`, number, at)
	if err != nil || len(sources) == 0 {
		return nil, postgres.Classify(err)
	}
	return rules.Parse(sources[0])
}

// RetireLost returns the versions that orders name and a restore has lost, and
// ensures that no other rules ever bear their numbers. A start after the
// restore may already have given one out; those rules move to a new number.
func (b *Rulebook) RetireLost(ctx context.Context) (lost []int64, err error) {
	// Rules that are younger than every verdict under their number did not make those verdicts.
	err = b.db.SelectContext(ctx, &lost, `
		SELECT rules_version FROM (SELECT rules_version, max(scored_at) AS last FROM orders GROUP BY 1) used
		WHERE NOT EXISTS (SELECT FROM rule_versions WHERE version = rules_version AND created_at <= last) ORDER BY 1`)
	if err != nil || len(lost) == 0 {
		return nil, postgres.Classify(err)
	}
	return lost, changeState(ctx, b.db, func(tx *sqlx.Tx) error {
		_, err := tx.ExecContext(ctx, `
			SELECT setval(pg_get_serial_sequence('rule_versions', 'version'), greatest($1, max(version))) FROM rule_versions`, lost[len(lost)-1])
		for i := 0; i < len(lost) && err == nil; i++ {
			_, err = tx.ExecContext(ctx, `
				WITH moved AS (UPDATE rule_versions SET version = DEFAULT WHERE version = $1 RETURNING version)
				UPDATE scoring_state SET epoch = epoch + 1, earlier_versions = array_replace(earlier_versions, $1, moved.version),
					rules_version = CASE rules_version WHEN $1 THEN moved.version ELSE rules_version END
				FROM moved`, lost[i])
		}
		return err
	})
}
