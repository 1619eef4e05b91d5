package notify

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"

	"sluice/middleware/postgres"
)

// RestoreRemoval repeats the removal of an endpoint that a restore has brought back.
// An endpoint that was added later under the same id stays.
func RestoreRemoval(ctx context.Context, tx *sqlx.Tx, id int64, removedAt time.Time) error {
	_, err := tx.ExecContext(ctx, `
		UPDATE notify.endpoints SET removed_at = $2, secret = '' WHERE id = $1 AND removed_at IS NULL AND created_at <= $2`, id, removedAt)
	return postgres.Classify(err)
}
