package main

import (
	"context"
	"fmt"
	"time"

	"sluice/app/simulator"
)

const (
	pollEvery    = 40 * time.Millisecond
	stallTimeout = time.Minute
)

// until polls the number of finished orders, without the warm-up's, until it is enough or has stalled.
func (t *turn) until(ctx context.Context, enough func(done int) bool) (int, error) {
	last, moved := 0, time.Now()
	for {
		done, err := t.done(ctx)
		done -= t.warmUps
		if err != nil || enough(done) {
			return done, err
		}
		if done != last {
			last, moved = done, time.Now()
		} else if time.Since(moved) > stallTimeout {
			return done, fmt.Errorf("stuck at %d for %s", done, stallTimeout)
		}
		time.Sleep(pollEvery)
	}
}

func (t *turn) await(ctx context.Context, want int) error {
	_, err := t.until(ctx, func(done int) bool { return done >= want })
	return err
}

const warmUpOrders = 100

// warmUp takes some orders all the way, which shows that every consumer has joined its group.
func (t *turn) warmUp(ctx context.Context, orders []simulator.Sample) error {
	if err := t.publish(ctx, t.ordersTopic, orders); err != nil {
		return err
	}
	err := t.await(ctx, len(orders))
	t.warmUps = len(orders)
	return err
}

// publishAndTime times consumers that are already running, from the publishing of all but the warm-up's orders.
func (t *turn) publishAndTime(ctx context.Context, orders []simulator.Sample) (result, error) {
	if err := t.warmUp(ctx, orders[:warmUpOrders]); err != nil {
		return result{}, err
	}
	clock := t.startClock()
	if err := t.publish(ctx, t.ordersTopic, orders[warmUpOrders:]); err != nil {
		return result{}, err
	}
	return t.finish(ctx, clock, 0, len(orders)-warmUpOrders)
}

// mergeIndexes flushes the GIN indexes' pending lists, so that the turn which filled them pays for it.
func (t *turn) mergeIndexes(ctx context.Context) error {
	_, err := t.db.ExecContext(ctx, `
		SELECT gin_clean_pending_list(indexrelid) FROM pg_index JOIN pg_class ON oid = indexrelid
		WHERE indrelid = 'orders'::regclass AND relam = (SELECT oid FROM pg_am WHERE amname = 'gin')`)
	return err
}

// finish waits for the rest of a turn's orders, stops the clock, and checks that each is stored.
// first is how many were already done when the clock started.
func (t *turn) finish(ctx context.Context, clock stopwatch, first, orders int) (result, error) {
	if err := t.await(ctx, orders); err != nil {
		return result{}, err
	}
	if err := t.mergeIndexes(ctx); err != nil {
		return result{}, err
	}
	return clock.stop(orders - first), t.check(ctx, orders, orders)
}

// check fails unless the turn added between least and most rows, and no dead letter.
// It keeps a broken contender from looking fast.
func (t *turn) check(ctx context.Context, least, most int) error {
	before := t.rows + t.warmUps
	if err := t.db.GetContext(ctx, &t.rows, `SELECT count(*) FROM orders`); err != nil {
		return err
	}
	if added := t.rows - before; added < least || added > most {
		return fmt.Errorf("%d orders were finished, but %d rows were added", least, added)
	}
	return t.checkNoDeadLetters(ctx)
}

func (t *turn) checkNoDeadLetters(ctx context.Context) error {
	letters, err := t.published(ctx, t.topic("dead-letters"))
	if err == nil && letters > 0 {
		err = fmt.Errorf("%d orders became dead letters", letters)
	}
	return err
}

// checkCount fails unless the table, with any WHERE, has the wanted number of rows.
func (t *turn) checkCount(ctx context.Context, want int, table string) error {
	var n int
	err := t.db.GetContext(ctx, &n, `SELECT count(*) FROM `+table)
	if err == nil && n != want {
		err = fmt.Errorf("there are %d rows, not %d, in %s", n, want, table)
	}
	return err
}
