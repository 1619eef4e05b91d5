package loss

import (
	"context"
	"maps"
	"slices"

	"github.com/jmoiron/sqlx"

	"sluice/middleware/postgres"
)

type watchedGroup struct {
	Name, Topic string
	Paused      bool
}

func watchedGroups(ctx context.Context, db sqlx.QueryerContext, lock string) (map[string]watchedGroup, error) {
	var rows []watchedGroup
	err := sqlx.SelectContext(ctx, db, &rows, `SELECT name, topic, paused FROM watched_groups ORDER BY name `+lock)
	groups := make(map[string]watchedGroup, len(rows))
	for _, g := range rows {
		groups[g.Name] = g
	}
	return groups, postgres.Classify(err)
}

// Watch adds groups to those that every process checks for losses. Reads gives each group's topic.
// Records that were deleted while a group was paused, or before it first ran, are no loss.
func (s *Store) Watch(ctx context.Context, reads map[string]string) error {
	groups := slices.Sorted(maps.Keys(reads))
	topics := make([]string, len(groups))
	for i, group := range groups {
		topics[i] = reads[group]
	}
	_, err := s.DB.ExecContext(ctx, `
		INSERT INTO watched_groups (name, topic) SELECT * FROM unnest($1::text[], $2::text[]) AS given (name, topic) ORDER BY name
		ON CONFLICT (name) DO UPDATE SET topic = excluded.topic`, groups, topics)
	if err != nil {
		return postgres.Classify(err)
	}
	if err := s.Check(ctx); err != nil {
		return err
	}
	return setPaused(ctx, s.DB, groups, false)
}

// Pause stops recording the losses of some groups until they are watched again.
// It does nothing if none of them is watched, or if needed reports that they still need their records.
func (s *Store) Pause(ctx context.Context, groups []string, needed func(context.Context) (bool, error)) error {
	var watched bool
	err := s.DB.GetContext(ctx, &watched, `SELECT EXISTS (SELECT FROM watched_groups WHERE name = ANY($1) AND NOT paused)`, groups)
	if err != nil || !watched {
		return postgres.Classify(err)
	}
	keep, err := needed(ctx)
	if err != nil || keep {
		return err
	}
	return setPaused(ctx, s.DB, groups, true)
}

func setPaused(ctx context.Context, db sqlx.ExecerContext, groups []string, paused bool) error {
	_, err := db.ExecContext(ctx, `
		UPDATE watched_groups SET paused = $2
		WHERE name IN (SELECT name FROM watched_groups WHERE name = ANY($1) AND paused <> $2 ORDER BY name FOR UPDATE)`, groups, paused)
	return postgres.Classify(err)
}
