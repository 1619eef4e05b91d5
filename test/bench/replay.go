package main

import (
	"context"
	"errors"
)

// replay times sluice dlq replay --all until every dead letter has become a row.
func replay(n int) turnFunc {
	return func(ctx context.Context, t *turn) (result, error) {
		template, err := buildFixture(t, "letters"+commas(n), func() (string, error) {
			failing, template := t.newTurn(t.build), t.newName()
			t.fixtures.add(func() error { return t.dropDatabase(template) })
			return template, errors.Join(failing.makeDeadLetters(ctx, n, template), failing.cleanup.run())
		})
		if err != nil {
			return result{}, err
		}
		t.storage, err = t.newStorage(ctx, &t.cleanup, template)
		if err != nil {
			return result{}, err
		}
		if err := t.open(ctx); err != nil {
			return result{}, err
		}
		if err := t.serveAPI(ctx, "admin"); err != nil {
			return result{}, err
		}
		clock := t.startClock()
		if _, err := t.command(ctx, "dlq", "replay", "--all"); err != nil {
			return result{}, err
		}
		return t.finish(ctx, clock, 0, n)
	}
}

// makeDeadLetters leaves a template with n dead letters, of good orders that a constraint refused.
func (t *turn) makeDeadLetters(ctx context.Context, n int, template string) error {
	if err := t.open(ctx); err != nil {
		return err
	}
	if err := t.serveAPI(ctx, "admin"); err != nil {
		return err
	}
	if _, err := t.db.ExecContext(ctx, `ALTER TABLE orders ADD CONSTRAINT refuse_all CHECK (false)`); err != nil {
		return err
	}
	t.done = func(ctx context.Context) (letters int, err error) {
		err = t.db.GetContext(ctx, &letters, `SELECT count(*) FROM dead_letters`)
		return letters, err
	}
	if err := t.publish(ctx, t.ordersTopic, t.liveShoppers().take(n)); err != nil {
		return err
	}
	if err := errors.Join(t.await(ctx, n), t.last().Kill()); err != nil {
		return err
	}
	if _, err := t.db.ExecContext(ctx, `ALTER TABLE orders DROP CONSTRAINT refuse_all; ANALYZE`); err != nil {
		return err
	}
	return t.makeTemplate(ctx, t.storage, template)
}
