package apikey

import (
	"context"

	"sluice/middleware/postgres"
)

// IsLive reports whether the key with this id exists and works.
func (s Store) IsLive(ctx context.Context, id string) (live bool, err error) {
	err = s.DB.GetContext(ctx, &live, `SELECT EXISTS (SELECT FROM api_keys WHERE id = $1 AND revoked_at IS NULL)`, id)
	return live, postgres.Classify(err)
}

// RestoreRevocation revokes a key again after a restore has undone its revocation.
func (s Store) RestoreRevocation(ctx context.Context, key Key) error {
	_, err := s.DB.ExecContext(ctx, `UPDATE api_keys SET revoked_at = coalesce($2, now()) WHERE id = $1 AND revoked_at IS NULL`,
		key.ID, key.RevokedAt)
	return postgres.Classify(err)
}

// EndAllSessions signs everybody out. A restored database cannot tell who has signed out since its backup.
func (s Store) EndAllSessions(ctx context.Context) error {
	_, err := s.DB.ExecContext(ctx, `DELETE FROM sessions`)
	return postgres.Classify(err)
}
