package importer

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v5"

	"sluice/app/api"
	"sluice/app/client"
	"sluice/app/internal/importer/table"
)

const (
	verdictWait = 10 * time.Second
	callTimeout = verdictWait + 30*time.Second
	firstPause  = 50 * time.Millisecond
	maxPause    = 5 * time.Second
)

// pendingRow is a row that is neither stored nor refused yet.
type pendingRow struct {
	Row
	// maybeAccepted is set when an earlier try may have been the row's first arrival. The
	// server then calls it a repeat, although this import stored it.
	maybeAccepted bool
	// labelIfAccepted is set if the row has a label that labelAhead could not store.
	labelIfAccepted bool
}

// deliver sends a batch until each of its rows is stored or refused. It may call onAccepted before then, once Kafka has them all.
func (r *run) deliver(ctx context.Context, batch []pendingRow, onAccepted func()) error {
	retryBackoff, lastProgress := newBackoff(), time.Now()
	for {
		before := len(batch)
		results, err := r.post(ctx, batch, onAccepted)
		var problem *api.Problem
		switch {
		case err == nil:
			batch, err = r.record(batch, results)
			if len(batch) == 0 {
				return nil
			}
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.As(err, &problem) && problem.Status == http.StatusRequestEntityTooLarge:
			return r.deliverHalves(ctx, batch, problem, onAccepted)
		case !r.worthRetrying(err):
			return printable{err}
		case problem == nil && !neverConnected(err):
			for i := range batch {
				batch[i].maybeAccepted = true
			}
		}
		r.progress.Add(0)
		if len(batch) == before && time.Since(lastProgress) >= askWhyAfter {
			err = r.explainWait(ctx, err)
		}
		if len(batch) < before {
			lastProgress = time.Now()
			retryBackoff.Reset()
		} else if time.Since(lastProgress) >= r.retryTimeout {
			return fmt.Errorf("gave up after %s without progress (the same import can safely be run again): %w",
				r.retryTimeout, printable{err})
		}
		select {
		case <-time.After(retryBackoff.NextBackOff()):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// deliverHalves gets past a proxy that takes smaller bodies than Sluice does.
func (r *run) deliverHalves(ctx context.Context, batch []pendingRow, tooLarge *api.Problem, onAccepted func()) error {
	if len(batch) == 1 {
		_, err := r.record(batch, []api.BatchResult{{Status: tooLarge.Status, Error: tooLarge}})
		return err
	}
	if err := r.deliver(ctx, batch[:len(batch)/2], func() {}); err != nil {
		return err
	}
	return r.deliver(ctx, batch[len(batch)/2:], onAccepted)
}

func (r *run) post(ctx context.Context, batch []pendingRow, onAccepted func()) ([]api.BatchResult, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	orders := make([][]byte, len(batch))
	for i := range batch {
		orders[i] = batch[i].JSON
	}
	reply, err := r.client.PostBatch(ctx, orders, client.Batch{Wait: verdictWait, Minimal: true, Ordered: onAccepted})
	r.noteReached(err)
	if err == nil && len(reply.Results) != len(batch) {
		err = fmt.Errorf("%s does not answer like Sluice: %d results for %d orders", r.client.URL, len(reply.Results), len(batch))
	}
	for _, result := range reply.Results {
		if result.Status == http.StatusForbidden && result.Error != nil {
			return nil, result.Error // the key is at fault, not the row
		}
	}
	return reply.Results, err
}

// call posts something that can safely be sent twice, and waits out an outage.
func (r *run) call(ctx context.Context, path string, body, reply any) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		err := r.client.Call(ctx, http.MethodPost, path, body, reply)
		r.noteReached(err)
		if err != nil && !r.worthRetrying(err) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(newBackoff()), backoff.WithMaxElapsedTime(r.retryTimeout),
		backoff.WithNotify(func(error, time.Duration) { r.progress.Add(0) }))
	if err != nil {
		return printable{err}
	}
	return nil
}

func newBackoff() *backoff.ExponentialBackOff {
	retryBackoff := backoff.NewExponentialBackOff()
	retryBackoff.InitialInterval, retryBackoff.MaxInterval = firstPause, maxPause
	return retryBackoff
}

// printable escapes the control characters in a server's error text.
type printable struct{ error }

func (e printable) Error() string { return table.Printable(e.error.Error()) }
func (e printable) Unwrap() error { return e.error }
