package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/go-json-experiment/json/jsontext"

	"sluice/app/api"
	"sluice/app/client"
	"sluice/app/importer/table"
	"sluice/handlers/order"
)

const (
	verdictWait = 10 * time.Second
	callTimeout = verdictWait + 30*time.Second
	firstPause  = 50 * time.Millisecond
	maxPause    = 5 * time.Second
)

var errNotScored = errors.New("orders are accepted but not scored; is a process with the score role running?")

// flight is a row that is not yet settled.
type flight struct {
	Row
	// ours is set when an earlier try may have been the row's first arrival. The
	// server then calls it a repeat, although this import stored it.
	ours bool
}

// deliver sends a batch until each of its rows is stored or refused.
func (r *run) deliver(ctx context.Context, batch []flight) error {
	pauses, lastProgress := newPauses(), time.Now()
	for {
		before := len(batch)
		results, err := r.post(ctx, batch)
		var problem *api.Problem
		switch {
		case err == nil:
			if batch, err = r.record(batch, results); len(batch) == 0 {
				return nil
			}
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.As(err, &problem) && problem.Status == http.StatusRequestEntityTooLarge:
			return r.deliverHalves(ctx, batch, problem)
		case !r.worthRetrying(err):
			return printable{err}
		case problem == nil && !neverConnected(err):
			for i := range batch {
				batch[i].ours = true
			}
		}
		r.progress.Add(0)
		if len(batch) < before {
			lastProgress = time.Now()
			pauses.Reset()
		} else if time.Since(lastProgress) >= r.patience {
			return fmt.Errorf("gave up after %s without progress (the same import can safely be run again): %w", r.patience, printable{err})
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// deliverHalves gets past a proxy that takes smaller bodies than Sluice does.
func (r *run) deliverHalves(ctx context.Context, batch []flight, tooLarge *api.Problem) error {
	if len(batch) == 1 {
		_, err := r.record(batch, []api.BatchResult{{Status: tooLarge.Status, Error: tooLarge}})
		return err
	}
	if err := r.deliver(ctx, batch[:len(batch)/2]); err != nil {
		return err
	}
	return r.deliver(ctx, batch[len(batch)/2:])
}

func (r *run) post(ctx context.Context, batch []flight) ([]api.BatchResult, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	orders := make([][]byte, len(batch))
	for i := range batch {
		orders[i] = batch[i].JSON
	}
	reply, err := r.client.PostBatch(ctx, orders, client.Batch{Wait: verdictWait, Minimal: true})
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
		if r.noteReached(err); err != nil && !r.worthRetrying(err) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(newPauses()), backoff.WithMaxElapsedTime(r.patience),
		backoff.WithNotify(func(error, time.Duration) { r.progress.Add(0) }))
	if err != nil {
		return printable{err}
	}
	return nil
}

func newPauses() *backoff.ExponentialBackOff {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = firstPause, maxPause
	return pauses
}

func (r *run) noteReached(err error) {
	var problem *api.Problem
	if err == nil || errors.As(err, &problem) || broke(err) {
		r.reached.Store(true)
	}
}

func (r *run) worthRetrying(err error) bool {
	var problem *api.Problem
	if errors.As(err, &problem) {
		return temporary(problem.Status)
	}
	// A server that was never there is a wrong address, not an outage.
	var call *url.Error
	return broke(err) || errors.As(err, &call) && r.reached.Load()
}

func temporary(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented
}

func neverConnected(err error) bool {
	var op *net.OpError
	return errors.As(err, &op) && (op.Op == "dial" || op.Op == "proxyconnect")
}

// broke is true of a connection that was made, and then lost or left silent.
func broke(err error) bool {
	var op *net.OpError
	var garbled *jsontext.SyntacticError
	if neverConnected(err) || errors.As(err, &garbled) {
		return false
	}
	return errors.As(err, &op) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.DeadlineExceeded)
}

// record counts the settled rows. It returns the others, and why they wait.
func (r *run) record(batch []flight, results []api.BatchResult) (again []flight, why error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, result := range results {
		f, letter := batch[i], result.DeadLetter
		if result.Error != nil {
			letter = cmp.Or(letter, result.Error.DeadLetter)
		}
		switch {
		case letter != nil:
			r.report.Refuse(f.File, f.Line, "became a dead letter (see sluice dlq list): "+withoutID(letter.Error, f.ID))
		case result.Status == http.StatusCreated && result.Repeat && !f.ours:
			r.report.AlreadyThere++
		case result.Status == http.StatusCreated:
			r.report.Stored++
		case result.Status == http.StatusAccepted || temporary(result.Status):
			f.ours = f.ours || !result.Repeat
			again, why = append(again, f), errNotScored
			if result.Status != http.StatusAccepted {
				why = errors.New(causes(result, f.ID)[0])
			}
			continue
		default:
			r.report.Refuse(f.File, f.Line, causes(result, f.ID)...)
		}
		r.release(f.ID)
	}
	r.settled.Broadcast()
	r.progress.Add(len(batch) - len(again))
	return again, why
}

func causes(result api.BatchResult, id string) []string {
	problem := cmp.Or(result.Error, &api.Problem{})
	if len(problem.Errors) == 0 {
		return []string{withoutID(cmp.Or(problem.Detail, problem.Title, "the server answered "+strconv.Itoa(result.Status)), id)}
	}
	return faults(order.Invalid(problem.Errors))
}

// withoutID lets rows with one cause form one group.
func withoutID(text, id string) string {
	return table.Mask(strings.ReplaceAll(text, strconv.Quote(id), "…"))
}

// printable keeps a server's words from acting on the terminal.
type printable struct{ error }

func (e printable) Error() string { return table.Printable(e.error.Error()) }
func (e printable) Unwrap() error { return e.error }
