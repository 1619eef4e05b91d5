package notify

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"

	"sluice/middleware/postgres"
)

// RestoreRemoval removes an endpoint again that a restore has revived. One added since may have the same id, and stays.
func RestoreRemoval(ctx context.Context, tx *sqlx.Tx, id int64, removedAt time.Time) error {
	_, err := tx.ExecContext(ctx, `
		UPDATE notify.endpoints SET removed_at = $2, secret = '' WHERE id = $1 AND removed_at IS NULL AND created_at <= $2`, id, removedAt)
	return postgres.Classify(err)
}
