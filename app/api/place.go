package api

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"sluice/app/internal/apikey"
	"sluice/handlers/ingest"
	"sluice/handlers/order"
	"sluice/handlers/sink"
	"sluice/middleware/fault"
)

// placeOptions is how the caller wants its orders placed.
type placeOptions struct {
	preferences
	key string
	// onPublished, if set, is called before any wait if no order was lost to an outage.
	onPublished func()
}

func readPlaceOptions(req *http.Request) (placeOptions, error) {
	key := strings.Trim(req.Header.Get(keyHeader), `"`)
	if len(key) > maxKeyBytes {
		return placeOptions{}, invalid(order.FieldError{Field: keyHeader, Message: "must have at most 255 bytes"})
	}
	return placeOptions{preferences: parsePrefer(req.Header.Values("Prefer")), key: key}, nil
}

// placement is what became of one order. Its result lacks the order itself.
type placement struct {
	BatchResult
	sent    *ingest.Submission // nil if it was not valid
	outcome ingest.Outcome     // by the end of a wait
}

// place validates, accepts and, if asked, waits for each order.
func (r *router) place(ctx context.Context, opts placeOptions, items []item) []placement {
	validator := r.Validator()
	now := time.Now()
	role := r.caller(ctx).Role
	placements, subs := make([]placement, len(items)), make([]*ingest.Submission, 0, len(items))
	errorsListed := 0
	for i, item := range items {
		p := &placements[i]
		p.Line = item.line
		// Orders without a time of their own are dated in turn, as if each had been sent alone.
		o, err := validator.Parse(item.data, now.Add(time.Duration(i)*time.Microsecond))
		items[i].data = nil // so that the body can be garbage collected
		switch {
		case err != nil:
			problem := r.problem(err)
			errorsListed += len(problem.Errors)
			if errorsListed > maxBatchErrors && len(problem.Errors) > 1 {
				problem = withErrors(problem.Status, problem.Errors, 1)
			}
			p.refuse(problem)
		case o.History && !role.Covers(apikey.Analyst):
			p.refuse(historyRefused(role))
		default:
			p.sent = &ingest.Submission{Order: o, Key: item.key, Ordered: opts.ordered}
			subs = append(subs, p.sent)
		}
	}
	outcomes := r.accept(ctx, subs, now, opts)
	for i := range placements {
		p := &placements[i]
		if p.sent == nil {
			continue
		}
		p.Status, p.ID, p.Repeat = http.StatusCreated, p.sent.Order.ID, p.sent.Repeat
		p.outcome = outcomes[p.ID]
		switch {
		case p.sent.Err != nil:
			p.refuse(r.ingestProblem(p.sent))
		case opts.wait > 0 && !p.outcome.Stored:
			p.Status, p.DeadLetter = http.StatusAccepted, r.visibleLetter(ctx, p.outcome.Letter)
		}
	}
	return placements
}

// historyRefused keeps a checkout's key from placing orders that nobody reviews or is told of.
func historyRefused(role apikey.Role) *Problem {
	p := roleTooLow("history", apikey.Analyst, role)
	p.Errors = []order.FieldError{{Field: "history", Message: "needs the role analyst"}}
	return p
}

func (b *BatchResult) refuse(p *Problem) { b.Status, b.Error, b.Order = p.Status, p, nil }

func (r *router) ingestProblem(s *ingest.Submission) *Problem {
	switch {
	case errors.Is(s.Err, ingest.ErrIDTaken):
		return invalid(order.FieldError{Field: "id", Message: s.Err.Error()})
	case errors.Is(s.Err, ingest.ErrKeyTaken):
		return invalid(order.FieldError{Field: keyHeader, Message: s.Err.Error()})
	}
	p := r.problem(s.Err)
	p.ID = s.Order.ID
	p.Detail += " with the same Idempotency-Key or id, as the order may have arrived"
	return p
}

// accept hands the orders to Kafka, and waits for their outcomes until the wait is over.
// At the limit of open waits it still accepts the orders, but does not wait.
func (r *router) accept(ctx context.Context, subs []*ingest.Submission, began time.Time, opts placeOptions) map[string]ingest.Outcome {
	r.Ingester.Claim(ctx, subs)
	waits := &usageOf(ctx).placeWaits
	if opts.wait == 0 || !waits.take(1) {
		r.publish(ctx, subs, opts)
		return nil
	}
	defer waits.release(1)

	claimed := acceptedIDs(subs)
	watch := r.Waiter.Watch(claimed)
	r.publish(ctx, subs, opts)
	pollFirst := slices.ContainsFunc(subs, func(s *ingest.Submission) bool { return s.Repeat })
	if published := acceptedIDs(subs); len(published) < len(claimed) {
		watch.Close()
		watch, pollFirst = r.Waiter.Watch(published), true
	}
	return r.finishWait(ctx, watch, began.Add(opts.wait), pollFirst)
}

func (r *router) publish(ctx context.Context, subs []*ingest.Submission, opts placeOptions) {
	r.Ingester.Publish(ctx, subs)
	if opts.onPublished != nil && !slices.ContainsFunc(subs, func(s *ingest.Submission) bool { return fault.IsOutage(s.Err) }) {
		opts.onPublished()
	}
}

func acceptedIDs(subs []*ingest.Submission) (ids []string) {
	for _, s := range subs {
		if s.Err == nil {
			ids = append(ids, s.Order.ID)
		}
	}
	return ids
}

// results adds each accepted order to its result, with the verdict if a wait found it stored.
func (r *router) results(ctx context.Context, placements []placement, minimal bool) []BatchResult {
	results := make([]BatchResult, len(placements))
	var unread []string
	var indexes []int
	for i := range placements {
		p := &placements[i]
		results[i] = p.BatchResult
		if p.Error != nil || minimal {
			continue
		}
		results[i].Order = p.sent.JSON
		switch {
		case p.outcome.Row != nil && p.isStoredAs(p.outcome.Row):
			results[i].Order = r.verdictJSON(ctx, p.outcome.Row)
		case p.outcome.Stored: // only the stored row can show a clash, as the hash of a row from Kafka may differ from it
			unread = append(unread, p.ID)
			indexes = append(indexes, i)
		}
	}
	if len(unread) == 0 {
		return results
	}
	rows, err := r.Orders.FindAll(ctx, unread)
	for n, i := range indexes {
		switch {
		case err != nil || rows[n] == nil:
			results[i].Status = http.StatusAccepted
		case placements[i].isStoredAs(rows[n]):
			results[i].Order = r.verdictJSON(ctx, rows[n])
		default: // another order has the id but never claimed it, as when it was written straight to Kafka
			results[i].refuse(invalid(order.FieldError{Field: "id", Message: ingest.ErrIDTaken.Error()}))
		}
	}
	return results
}

func (p *placement) isStoredAs(row *sink.Row) bool {
	return p.sent.Order.Hashed().Repeats(row.Hash, row.CreatedAt)
}

func (r *router) verdictJSON(ctx context.Context, row *sink.Row) []byte {
	return r.visibleRepeat(ctx, row.Scored).AppendJSON(make([]byte, 0, 1024))
}
