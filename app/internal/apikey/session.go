package apikey

import (
	"context"
	"time"

	"sluice/middleware/postgres"
)

// SessionTTL is a long working day. Use does not extend it.
const SessionTTL = 12 * time.Hour

// maxSessions of one key bounds the table, and with it every process's Cache.
const maxSessions = 50

// StartSession returns a token that stands for the key. At maxSessions, it ends the key's oldest session.
func (s Store) StartSession(ctx context.Context, keyID string) (token string, err error) {
	token = randomText(secretLength)
	_, err = s.DB.ExecContext(ctx, `
		WITH ended AS (
			DELETE FROM sessions WHERE hash IN (
				SELECT hash FROM sessions
				WHERE expires_at < now() OR hash IN (SELECT hash FROM sessions WHERE key_id = $2 ORDER BY expires_at DESC OFFSET $4)
				FOR UPDATE SKIP LOCKED)
		)
		INSERT INTO sessions (hash, key_id, expires_at) VALUES ($1, $2, $3)`,
		digestOf(token).bytes(), keyID, time.Now().Add(SessionTTL), maxSessions-1)
	return token, postgres.Classify(err)
}

// EndSession signs a token out.
func (s Store) EndSession(ctx context.Context, token string) error {
	_, err := s.DB.ExecContext(ctx, `DELETE FROM sessions WHERE hash = $1`, digestOf(token).bytes())
	return postgres.Classify(err)
}
