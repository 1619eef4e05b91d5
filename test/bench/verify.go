package main

import (
	"context"
	"fmt"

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
