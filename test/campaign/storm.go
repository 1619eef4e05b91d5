//go:build unix

package main

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"
)

// maxRequests bounds those under way. When Sluice falls that far behind, the faults wait too.
const maxRequests = 1024

// storm gives each fault an equal share of the orders. Half go in a burst just
// before it strikes, and the rest trickle in until the next one is due.
func (c *campaign) storm(ctx context.Context, s *system, client *client) error {
	db, err := pgxpool.New(ctx, s.postgres.URL())
	if err != nil {
		return err
	}
	defer db.Close()
	stored := rowCounter{db: db}

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxRequests)
	send := func(r *request) { group.Go(func() error { return client.send(ctx, r) }) }
	over := map[target]chan struct{}{}
	for i, f := range c.faults {
		if earlier := over[f.target]; earlier != nil {
			<-earlier
		}
		if ctx.Err() != nil {
			return errors.Join(group.Wait(), ctx.Err())
		}
		stored.rose(ctx)
		share := c.Orders*(i+1)/c.Faults - c.Orders*i/c.Faults
		for _, r := range c.shop.requests(share / 2) {
			send(r)
		}
		poison := c.shop.poison(i)
		group.Go(func() error { return client.produce(ctx, poison) })
		if !f.hasty {
			stored.awaitRise(ctx)
		}

		done := make(chan struct{})
		over[f.target] = done
		group.Go(func() error {
			defer close(done)
			time.Sleep(f.delay)
			c.say("%3d %s: %s", i+1, f.name, f.target)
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

// rowCounter tells when the workers are at work. Without it, most faults would
// strike while they still wait out an earlier one, and break nothing.
type rowCounter struct {
	db   *pgxpool.Pool
	last int64
}

func (r *rowCounter) rose(ctx context.Context) bool {
	before := r.last
	err := r.db.QueryRow(ctx, `SELECT coalesce(sum(confirmed + review + declined), 0) FROM order_counts`).Scan(&r.last)
	return err == nil && r.last > before
}

// awaitRise gives up quietly: it is for the audit to say that Sluice has stalled.
func (r *rowCounter) awaitRise(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	for ctx.Err() == nil && !r.rose(ctx) {
		time.Sleep(20 * time.Millisecond)
	}
}
