//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"
)

// maxRequests bounds those under way. When Sluice falls that far behind, the faults wait too.
const maxRequests = 1024

// runFaults sends the orders and injects the faults. Each fault gets an equal share of the orders:
// half in a burst just before it, and the rest spread out until the next one is due.
func (c *campaign) runFaults(ctx context.Context, s *system, client *client) error {
	db, err := pgxpool.New(ctx, s.postgres.URL())
	if err != nil {
		return err
	}
	defer db.Close()
	stored := rowCounter{db: db}

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxRequests)
	var (
		underWay sync.WaitGroup
		dump     *backup
		given    = make(chan struct{}) // closed once all feedback so far is acknowledged
		over     = map[target]chan struct{}{}
	)
	close(given)
	begin := func(task func() error) {
		underWay.Add(1)
		group.Go(func() error {
			defer underWay.Done()
			return task()
		})
	}
	send := func(r *request) {
		dump.remember(r)
		begin(func() error { return client.send(ctx, r) })
	}
	for i, f := range c.faults {
		if earlier := over[f.target]; earlier != nil {
			<-earlier
		}
		if f.backUp {
			dump, err = c.backUp(ctx, s)
		}
		if err != nil || ctx.Err() != nil {
			return errors.Join(group.Wait(), err, ctx.Err())
		}
		stored.rose(ctx)
		share := c.Orders*(i+1)/c.Faults - c.Orders*i/c.Faults
		for _, r := range c.shop.requests(share / 2) {
			send(r)
		}
		poison, feedback := c.shop.poison(i), c.shop.feedback()
		begin(func() error { return client.produce(ctx, poison) })
		earlier, mine := given, make(chan struct{})
		given = mine
		begin(func() error {
			defer close(mine)
			<-earlier // a correction must follow its label
			return client.sendFeedback(ctx, feedback)
		})
		if f.kind == restoring {
			underWay.Wait()
			c.logf("%3d %s", i+1, f.name)
			f.struck = time.Now()
			if err := c.restore(ctx, s, client, dump, share-share/2); err != nil {
				return errors.Join(group.Wait(), fmt.Errorf("%s: %w", f.name, err))
			}
			f.mended, dump = time.Now(), nil
			continue
		}
		if !f.immediate {
			stored.awaitRise(ctx)
		}

		done := make(chan struct{})
		over[f.target] = done
		begin(func() error {
			defer close(done)
			time.Sleep(f.delay)
			c.logf("%3d %s: %s", i+1, f.name, f.target)
			return f.run(ctx, s)
		})
		trickle, start := c.shop.requests(share-share/2), time.Now()
		for n, r := range trickle {
			time.Sleep(time.Until(start.Add(c.Pace * time.Duration(n+1) / time.Duration(len(trickle)))))
			send(r)
		}
	}
	return group.Wait()
}

// rowCounter detects that the workers are scoring. Without it, most faults would
// come while they still wait out an earlier one, and break nothing.
type rowCounter struct {
	db   *pgxpool.Pool
	last int64
}

func (r *rowCounter) rose(ctx context.Context) bool {
	before := r.last
	err := r.db.QueryRow(ctx, `SELECT coalesce(sum(confirmed + review + declined), 0) FROM order_counts`).Scan(&r.last)
	return err == nil && r.last > before
}

// awaitRise returns no error on a timeout: the audit reports a stall.
func (r *rowCounter) awaitRise(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	for ctx.Err() == nil && !r.rose(ctx) {
		time.Sleep(20 * time.Millisecond)
	}
}
