package main

import (
	"context"
	"errors"
	"fmt"
)

// chargeBacklog times the payments role on orders that are already confirmed, until each payment's event is published.
func chargeBacklog(ctx context.Context, t *turn) (result, error) {
	provider, err := startProvider()
	if err != nil {
		return result{}, err
	}
	t.cleanup.add(provider.close)
	flags := []string{"--roles=payments", "--payment-provider=http", "--payment-url", provider.url()}
	if err := t.open(ctx); err != nil {
		return result{}, err
	}
	if err := t.chooseProvider(ctx, flags); err != nil {
		return result{}, err
	}
	confirmed, err := t.confirmOrders(ctx, t.shortBacklog())
	if err != nil {
		return result{}, err
	}

	t.processes, t.profilers = nil, nil // both have exited
	if err := t.serve(flags...); err != nil {
		return result{}, err
	}
	t.done = func(ctx context.Context) (int, error) { return t.published(ctx, t.topic("payments")) }
	clock, first, err := t.clockFromFirst(ctx, len(confirmed))
	if err != nil {
		return result{}, err
	}
	if err := t.await(ctx, len(confirmed)); err != nil {
		return result{}, err
	}
	r := clock.stop(len(confirmed) - first)
	return r, errors.Join(
		provider.checkChargedOnce(confirmed),
		t.checkCount(ctx, len(confirmed), `payments.charges WHERE status = 'completed'`),
		t.checkNoDeadLetters(ctx))
}

// chooseProvider starts and stops the payments role, because only verdicts after its first start are charged.
func (t *turn) chooseProvider(ctx context.Context, flags []string) error {
	if err := t.serve(flags...); err != nil {
		return err
	}
	if err := t.last().AwaitReady(ctx); err != nil {
		return err
	}
	return t.last().Stop()
}

// confirmOrders scores n orders without charging any, and returns the ids of those that were confirmed.
func (t *turn) confirmOrders(ctx context.Context, n int) (ids []string, err error) {
	if err := t.publish(ctx, t.ordersTopic, t.recentOrders(n)); err != nil {
		return nil, err
	}
	if err := t.serve("--roles=score"); err != nil {
		return nil, err
	}
	if err := t.await(ctx, n); err != nil {
		return nil, err
	}
	if err := errors.Join(t.mergeIndexes(ctx), t.check(ctx, n, n), t.last().Stop()); err != nil {
		return nil, err
	}
	err = t.db.SelectContext(ctx, &ids, `SELECT id FROM orders WHERE status = 'confirmed'`)
	if err == nil && len(ids) < n/2 {
		err = fmt.Errorf("the rules confirmed only %d of %d orders", len(ids), n)
	}
	return ids, err
}
