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

// Watch has every process look out for the losses of some groups. Reads gives each group's topic.
// What was deleted while a group was paused is no loss, nor is what was gone before it first ran.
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

// Pause says that some groups have no use for their records until they are watched again.
// If one of them is being watched, needed is asked first, and may keep them so.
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
