package loss

import (
	"context"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/audit"
	"sluice/middleware/postgres"
)

// RestoreAcknowledgement closes losses again that a restore has reopened. One found since may have the same id, and stays open.
func RestoreAcknowledgement(ctx context.Context, tx *sqlx.Tx, ids []int64, e audit.Event) error {
	_, err := tx.ExecContext(ctx, `
		UPDATE losses SET acknowledged_at = $2, acknowledged_by = $3, note = coalesce($4::text::json->>'note', '')
		WHERE id = ANY($1) AND acknowledged_at IS NULL AND found_at <= $2`, ids, e.At, e.Actor, string(e.Detail))
	return postgres.Classify(err)
}
