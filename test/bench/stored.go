package main

import (
	"context"
	"errors"
)

// largeStorage returns databases with n orders in PostgreSQL, and windows that count none of them.
//
// Sluice would first rebuild them all into Redis, for minutes. So it is shown
// an empty table once, and builds its windows from that. They stay exact for
// new orders, which share no entity with the stored ones that a built-in rule reads.
func (t *turn) largeStorage(ctx context.Context, n int) (s *storage, err error) {
	template, err := t.template(ctx, t.build, n)
	if err != nil {
		return nil, err
	}
	s, err = t.newStorage(ctx, &t.fixtures, template)
	if err != nil {
		return nil, err
	}
	if _, err := s.db.ExecContext(ctx, `ALTER TABLE orders RENAME TO hidden; CREATE TABLE orders (LIKE hidden)`); err != nil {
		return nil, err
	}
	s.rows = n
	builder := t.newTurn(t.build)
	builder.storage = s
	if err := errors.Join(builder.buildWindows(ctx), builder.cleanup.run()); err != nil {
		return nil, err
	}
	_, err = s.db.ExecContext(ctx, `DROP TABLE orders; ALTER TABLE hidden RENAME TO orders`)
	return s, err
}

func (t *turn) buildWindows(ctx context.Context) error {
	if err := t.open(ctx); err != nil {
		return err
	}
	if err := t.serve("--roles=score"); err != nil {
		return err
	}
	t.done = func(ctx context.Context) (int, error) { return len(t.rebuilds()), ctx.Err() }
	return t.await(ctx, 1)
}

// drainOnto gives each size the same new orders, a fresh set in each turn.
func drainOnto(n int) turnFunc {
	return func(ctx context.Context, t *turn) (result, error) {
		s, err := buildFixture(t, "stored"+commas(n), func() (reusedStorage, error) {
			storage, err := t.largeStorage(ctx, n)
			return reusedStorage{storage, t.shoppers("a")}, err
		})
		if err != nil {
			return result{}, err
		}
		return t.drainMore(ctx, s, t.shortBacklog())
	}
}
