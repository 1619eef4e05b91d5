package deadletter

import (
	"context"
	"time"

	"sluice/middleware/consumer"
	"sluice/middleware/postgres"
)

// LookupResult is what the store knows of one failure or replay.
type LookupResult struct {
	// Stored says that there is a letter from this handler and origin.
	Stored bool
	ID     int64
	// Failed says that the failure of this attempt, the first or a replay, is recorded.
	Failed bool
	// Replays is how many replays of the letter are recorded.
	Replays int
	Erased  bool
}

// Lookup looks each letter up by its handler and origin.
func (s *Store) Lookup(ctx context.Context, letters []consumer.DeadLetter) (all []LookupResult, err error) {
	err = s.DB.SelectContext(ctx, &all, `
		SELECT l.id IS NOT NULL AS stored, coalesce(l.id, 0) AS id, coalesce(l.replays, 0) AS replays, coalesce(l.erased, false) AS erased,
			(SELECT true FROM dead_letter_events WHERE letter_id = l.id AND replay = given.replay AND kind = 'failed') IS NOT NULL AS failed
		FROM `+givenReplays+` LEFT JOIN dead_letters l ON `+sameLetter+`
		ORDER BY n`, replayColumns(letters)...)
	return all, postgres.Classify(err)
}

// RestoreReplay records a replay that a restored database has lost, without sending it again.
func (s *Store) RestoreReplay(ctx context.Context, replay consumer.DeadLetter, sentAt time.Time) error {
	_, err := s.DB.ExecContext(ctx, `
		WITH changed AS (
			UPDATE dead_letters SET state = 'replayed', replays = $6, edited_payload = nullif(coalesce($7, ''::bytea), payload)
			WHERE (handler, topic, partition, "offset", written_at) = ($1, $2, $3, $4, $5) AND replays < $6 AND NOT erased
			RETURNING id, replays, state, edited_payload IS NOT NULL, $8::timestamptz
		)
		INSERT INTO dead_letter_events (letter_id, replay, kind, edited, at) SELECT * FROM changed ON CONFLICT DO NOTHING`,
		replay.Handler, replay.Topic, replay.Partition, replay.Offset, replay.Timestamp, replay.Replay, replay.Payload, sentAt)
	return postgres.Classify(err)
}
