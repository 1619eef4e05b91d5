package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"sluice/app/simulator"
	"sluice/handlers/order"
)

// clockFromFirst starts the clock at the backlog's first finished order, which leaves out start-up.
// It also returns how many were finished by then.
func (t *turn) clockFromFirst(ctx context.Context, backlog int) (clock stopwatch, first int, err error) {
	first, err = t.until(ctx, func(done int) bool { return done > 0 })
	if err != nil {
		return clock, 0, err
	}
	if first >= backlog {
		return clock, 0, errors.New("the backlog is too small to time")
	}
	return t.startClock(), first, nil
}

// drainAll times Sluice on the orders that wait in the turn's topic.
func (t *turn) drainAll(ctx context.Context, orders int, flags ...string) (result, error) {
	if err := t.serve(flags...); err != nil {
		return result{}, err
	}
	clock, first, err := t.clockFromFirst(ctx, orders)
	if err != nil {
		return result{}, err
	}
	return t.finish(ctx, clock, first, orders)
}

// drainForOneTurn measures the rate over one --turn, for a contender that may be too slow to finish the backlog.
func (t *turn) drainForOneTurn(ctx context.Context, w workload, orders int, start func() error) (result, error) {
	if err := t.openOnBacklog(ctx, w, orders); err != nil {
		return result{}, err
	}
	if err := start(); err != nil {
		return result{}, err
	}
	clock, first, err := t.clockFromFirst(ctx, orders)
	if err != nil {
		return result{}, err
	}
	done, err := t.until(ctx, func(done int) bool {
		return done >= orders || done > first && time.Since(clock.start) >= t.Turn
	})
	return clock.stop(done - first), errors.Join(err, t.check(ctx, done, orders))
}

// openOnBacklog opens a turn that reads a shared backlog.
func (t *turn) openOnBacklog(ctx context.Context, w workload, orders int) (err error) {
	t.ordersTopic, err = t.backlog(ctx, w, orders)
	if err != nil {
		return err
	}
	return t.open(ctx)
}

// openWith opens a turn with a backlog of its own.
func (t *turn) openWith(ctx context.Context, orders []simulator.Sample) error {
	if err := t.open(ctx); err != nil {
		return err
	}
	return t.publish(ctx, t.ordersTopic, orders)
}

func drainBaseline(name string, w workload) turnFunc {
	return func(ctx context.Context, t *turn) (result, error) {
		return t.drainForOneTurn(ctx, w, t.Orders, func() error { return t.runBaseline(name) })
	}
}

func drainOneCustomer(ctx context.Context, t *turn) (result, error) {
	const maxRate = 75_000 // orders a second, up to which the backlog lasts the whole turn
	orders := int(maxRate * t.Turn.Seconds())
	return t.drainForOneTurn(ctx, oneCustomer, orders, func() error { return t.serve() })
}

func drainSluice(w workload, orders int, flags ...string) turnFunc {
	return func(ctx context.Context, t *turn) (result, error) {
		if err := t.openOnBacklog(ctx, w, orders); err != nil {
			return result{}, err
		}
		before := t.redisMemory(ctx)
		r, err := t.drainAll(ctx, orders, flags...)
		if err != nil {
			return r, err
		}
		r.redisBytes = (t.redisMemory(ctx) - before) / float64(orders)
		err = t.db.GetContext(ctx, &r.postgresBytes, `SELECT pg_total_relation_size('orders')::float8 / $1`, orders)
		return r, err
	}
}

func (t *turn) redisMemory(ctx context.Context) float64 {
	bytes, _ := strconv.ParseFloat(t.redisDB.InfoMap(ctx, "memory").Item("Memory", "used_memory"), 64) // a failure shows as 0
	return bytes
}

// shortBacklog is for the turns that are slower, or that add to reused databases.
func (o *options) shortBacklog() int { return o.Orders / 3 }

func drainManyRules(ctx context.Context, t *turn) (result, error) {
	file, err := t.writeRules(manyRules())
	if err != nil {
		return result{}, err
	}
	return drainSluice(generated, t.shortBacklog(), "--rules", file)(ctx, t)
}

// reusedStorage is databases that several turns add to, and the source of their next orders.
type reusedStorage struct {
	*storage
	orders source
}

// drainMore times Sluice on the next orders for s.
func (t *turn) drainMore(ctx context.Context, s reusedStorage, orders int) (result, error) {
	t.storage = s.storage
	if err := t.openWith(ctx, s.orders.take(orders)); err != nil {
		return result{}, err
	}
	return t.drainAll(ctx, orders)
}

// drainOneAddress times orders from one IP address, whose window is filled before the first turn.
func drainOneAddress(ctx context.Context, t *turn) (result, error) {
	busy, err := buildFixture(t, "busy", func() (s reusedStorage, err error) {
		const shortestWindow = 10 * time.Minute // of the built-in rules, by address
		s.orders = t.shoppers("a").paced(firstOrderTime, shortestWindow/time.Duration(t.Window)).with(func(o *order.Order) {
			o.IP, o.Merchant = "203.0.113.7", "the-merchant"
		})
		s.storage, err = t.newStorage(ctx, &t.fixtures, "")
		if err != nil {
			return s, err
		}
		filling := t.newTurn(t.build)
		_, err = filling.drainMore(ctx, s, t.Window)
		return s, errors.Join(err, filling.cleanup.run())
	})
	if err != nil {
		return result{}, err
	}
	r, err := t.drainMore(ctx, busy, t.shortBacklog())
	if err != nil {
		return r, err
	}
	var seen int
	err = t.db.GetContext(ctx, &seen, `SELECT (features->>'ip_orders_1h')::int FROM orders ORDER BY created_at DESC LIMIT 1`)
	if err == nil && seen < t.Window {
		err = fmt.Errorf("the newest order saw only %d in its window", seen)
	}
	return r, err
}
