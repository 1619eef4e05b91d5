package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"github.com/danielgtaylor/huma/v2"

	"sluice/app/internal/apikey"
	"sluice/handlers/ingest"
	"sluice/handlers/order"
	"sluice/handlers/sink"
)

const (
	keyHeader   = "Idempotency-Key"
	maxKeyBytes = 255
	// resultsPerWrite bounds the verdicts of a batch that are in memory at once.
	resultsPerWrite = 500
)

func (r *router) ingestRoutes() {
	headers := []*huma.Param{
		header("Prefer", preferDoc+" In a batch, return=minimal leaves the orders out of the results."),
		header(keyHeader, "Any text of up to 255 bytes. A repeat returns the first order; other content gets 422."),
	}
	one := operation(apikey.Ingest, "place-order", http.MethodPost, "/orders", "Place an order")
	one.Parameters, one.MaxBodyBytes = headers, order.MaxBytes
	one.RequestBody = &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{jsonType: {Schema: r.schema(newOrder{})}}}
	one.Responses["201"] = &huma.Response{
		Description: "Kafka has the order. After a wait, the reply carries the verdict.",
		Content: map[string]*huma.MediaType{jsonType: {
			Schema: &huma.Schema{AnyOf: []*huma.Schema{r.schema(order.Order{}), r.schema(order.Scored{})}},
		}},
	}
	one.Responses["202"] = r.response("Kafka has the order, but the wait ended before its verdict.", jsonType, order.Order{})
	r.rawRoute(one, r.placeOrder)

	many := operation(apikey.Ingest, "place-orders", http.MethodPost, "/orders/batch", "Place up to 10,000 orders")
	many.Parameters, many.MaxBodyBytes = headers, MaxBatchBytes
	many.RequestBody = &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{
		jsonType:               {Schema: r.schema([]newOrder{})},
		"application/x-ndjson": {Schema: &huma.Schema{Type: huma.TypeString, Description: "One order on each line."}},
	}}
	many.Responses["200"] = r.response("A result for each order.", jsonType, BatchReply{})
	r.rawRoute(many, r.placeOrders)
}

func (r *router) placeOrder(w http.ResponseWriter, req *http.Request) error {
	opts, err := readPlaceOptions(req)
	if err != nil {
		return err
	}
	// One byte over the limit is enough for the validation to refuse it.
	data, err := readBody(req, order.MaxBytes+1, usageOf(req.Context()).reserve)
	if err != nil {
		return err
	}
	placements := r.place(req.Context(), opts.wait, []item{{data: data, key: opts.key}})
	result := r.results(req.Context(), placements, false)[0]
	if result.Error != nil {
		return result.Error
	}
	w.Header().Set("Location", "/orders/"+url.PathEscape(result.ID))
	if result.Repeat {
		w.Header().Set("Idempotent-Replayed", "true")
	}
	write(w, result.Status, jsonType, result.Order)
	return nil
}

func (r *router) placeOrders(w http.ResponseWriter, req *http.Request) error {
	opts, err := readPlaceOptions(req)
	if err != nil {
		return err
	}
	items, err := readBatch(req)
	if err != nil {
		return err
	}
	for i := range items {
		if opts.key != "" {
			items[i].key = opts.key + "\n" + strconv.Itoa(i) // no header holds a newline
		}
	}
	placements := r.place(req.Context(), opts.wait, items)
	if !slices.ContainsFunc(placements, func(p placement) bool { return p.Status != http.StatusServiceUnavailable }) {
		problem := newProblem(http.StatusServiceUnavailable, placements[0].Error.Detail)
		for _, p := range placements {
			problem.IDs = append(problem.IDs, p.ID)
		}
		return problem
	}
	r.writeBatchReply(req.Context(), w, placements, opts.minimal)
	return nil
}

// writeBatchReply writes a BatchReply a part at a time. The counts come last, as reading a verdict can reveal a clash.
func (r *router) writeBatchReply(ctx context.Context, w http.ResponseWriter, placements []placement, minimal bool) {
	w.Header().Set("Content-Type", jsonType)
	refused, before := 0, `{"results":[`
	for part := range slices.Chunk(placements, resultsPerWrite) {
		results := r.results(ctx, part, minimal)
		for i := range results {
			if results[i].Error != nil {
				refused++
			}
		}
		array, _ := json.Marshal(results) // a result always encodes
		if _, err := fmt.Fprintf(w, "%s%s", before, array[1:len(array)-1]); err != nil {
			return // the caller has gone
		}
		before = ","
	}
	_, _ = fmt.Fprintf(w, `],"accepted":%d,"refused":%d}`+"\n", len(placements)-refused, refused)
}

// placeOptions is how the caller wants its orders placed.
type placeOptions struct {
	preferences
	key string
}

func readPlaceOptions(req *http.Request) (placeOptions, error) {
	key := strings.Trim(req.Header.Get(keyHeader), `"`)
	if len(key) > maxKeyBytes {
		return placeOptions{}, invalid(order.FieldError{Field: keyHeader, Message: "must have at most 255 bytes"})
	}
	return placeOptions{parsePrefer(req.Header.Values("Prefer")), key}, nil
}

// placement is what became of one order. Its result lacks the order itself.
type placement struct {
	BatchResult
	sent    *ingest.Submission // nil if it was not valid
	outcome ingest.Outcome     // by the end of a wait
}

// place validates, accepts and, if asked, waits for each order.
func (r *router) place(ctx context.Context, wait time.Duration, items []item) []placement {
	validator := r.Validator()
	now := time.Now()
	role := r.caller(ctx).Role
	placements, subs := make([]placement, len(items)), make([]*ingest.Submission, 0, len(items))
	errorsListed := 0
	for i, item := range items {
		p := &placements[i]
		p.Line = item.line
		o, err := validator.Parse(item.data, now)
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
			p.sent = &ingest.Submission{Order: o, Key: item.key}
			subs = append(subs, p.sent)
		}
	}
	outcomes := r.accept(ctx, subs, now, wait)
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
		case wait > 0 && !p.outcome.Stored:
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

// accept hands the orders to Kafka, and waits for their outcomes until began + wait.
// At the limit of open waits it still accepts the orders, but does not wait.
func (r *router) accept(ctx context.Context, subs []*ingest.Submission, began time.Time, wait time.Duration) map[string]ingest.Outcome {
	r.Ingester.Claim(ctx, subs)
	waits := &usageOf(ctx).placeWaits
	if wait == 0 || !waits.take(1) {
		r.Ingester.Publish(ctx, subs)
		return nil
	}
	defer waits.release(1)

	claimed := acceptedIDs(subs)
	watch := r.Waiter.Watch(claimed)
	r.Ingester.Publish(ctx, subs)
	pollFirst := slices.ContainsFunc(subs, func(s *ingest.Submission) bool { return s.Repeat })
	if published := acceptedIDs(subs); len(published) < len(claimed) {
		watch.Close()
		watch, pollFirst = r.Waiter.Watch(published), true
	}
	return r.finishWait(ctx, watch, began.Add(wait), pollFirst)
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
		case p.outcome.Row != nil:
			r.addVerdict(ctx, &results[i], p.sent.Order, p.outcome.Row)
		case p.outcome.Stored:
			unread = append(unread, p.ID)
			indexes = append(indexes, i)
		}
	}
	if len(unread) == 0 {
		return results
	}
	rows, err := r.Orders.FindAll(ctx, unread)
	for n, i := range indexes {
		if err != nil || rows[n] == nil {
			results[i].Status = http.StatusAccepted
		} else {
			r.addVerdict(ctx, &results[i], placements[i].sent.Order, rows[n])
		}
	}
	return results
}

func (r *router) addVerdict(ctx context.Context, result *BatchResult, sent *order.Order, row *sink.Row) {
	if !sent.Hashed().Repeats(row.Hash, row.CreatedAt) {
		// Another order got the id first, past the claims: its verdict is not this caller's.
		result.refuse(invalid(order.FieldError{Field: "id", Message: ingest.ErrIDTaken.Error()}))
		return
	}
	result.Order = r.visibleRepeat(ctx, row.Scored).AppendJSON(make([]byte, 0, 1024))
}
