package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"sluice/app/verify"
)

// running returns a Sluice that has scored n orders, and stays up for the group's turns.
func (t *turn) running(ctx context.Context, n int) (*turn, error) {
	return buildFixture(t, "running"+commas(n), func() (*turn, error) {
		t := t.newGroupTurn(t.build)
		if err := t.openWith(ctx, t.liveShoppers().take(n)); err != nil {
			return nil, err
		}
		if err := t.serveAPI(ctx, "admin"); err != nil {
			return nil, err
		}
		if _, err := t.finish(ctx, t.startClock(), 0, n); err != nil {
			return nil, err
		}
		_, err := t.db.ExecContext(ctx, `VACUUM ANALYZE orders`) // or it would happen during some turn
		return t, err
	})
}

func verifyStored(n int) turnFunc {
	return func(ctx context.Context, t *turn) (result, error) {
		t, err := t.running(ctx, n)
		if err != nil {
			return result{}, err
		}
		clock := t.startClock()
		out, err := t.command(ctx, "verify", "--json") // a difference fails it
		if err != nil {
			return result{}, err
		}
		r := clock.stop(n)
		var report verify.Report
		err = json.Unmarshal(out, &report)
		if err == nil && (report.Checked.Rows != int64(n) || report.Checked.WindowEntries == 0) {
			err = fmt.Errorf("of %d orders, verify checked %+v", n, report.Checked)
		}
		return r, err
	}
}

// rebuild takes its time from Sluice's log, which leaves out the wait until the flush is noticed.
func rebuild(n int) turnFunc {
	return func(ctx context.Context, t *turn) (result, error) {
		t, err := t.running(ctx, n)
		if err != nil {
			return result{}, err
		}
		before := len(t.rebuilds())
		t.done = func(ctx context.Context) (int, error) { return len(t.rebuilds()), ctx.Err() }
		if err := t.cache.FlushDB(ctx).Err(); err != nil {
			return result{}, err
		}
		clock := t.startClock()
		if err := t.await(ctx, before+1); err != nil {
			return result{}, err
		}
		r, built := clock.stop(n), t.rebuilds()[before]
		if built.Orders != n {
			return r, fmt.Errorf("the rebuild took %d of %d orders", built.Orders, n)
		}
		r.elapsed = time.Duration(built.Seconds * float64(time.Second))
		return r, nil
	}
}

type logEntry struct {
	Msg     string  `json:"msg"`
	Orders  int     `json:"orders"`
	Seconds float64 `json:"seconds"`
}

func (t *turn) rebuilds() (all []logEntry) {
	for line := range strings.Lines(t.last().Log()) {
		var entry logEntry
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == "built the windows" {
			all = append(all, entry)
		}
	}
	return all
}

// replay times sluice dlq replay --all until every letter has become a row.
func replay(n int) turnFunc {
	return func(ctx context.Context, t *turn) (result, error) {
		template, err := buildFixture(t, "letters"+commas(n), func() (string, error) {
			failing, template := t.newTurn(t.build), t.newName()
			t.fixtures.add(func() error { return t.dropDatabase(template) })
			return template, errors.Join(failing.makeLetters(ctx, n, template), failing.end.run())
		})
		if err != nil {
			return result{}, err
		}
		t.site, err = t.newSite(ctx, &t.end, template)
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

// makeLetters leaves a template with n dead letters, of good orders that a constraint refused.
func (t *turn) makeLetters(ctx context.Context, n int, template string) error {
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
	return t.freeze(ctx, t.site, template)
}
