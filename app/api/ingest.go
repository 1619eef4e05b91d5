package api

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"sluice/handlers/ingest"
	"sluice/handlers/keys"
	"sluice/handlers/order"
)

const (
	keyHeader   = "Idempotency-Key"
	maxKeyBytes = 255
)

func (r *router) ingestRoutes() {
	headers := []*huma.Param{
		header("Prefer", preferDoc+" In a batch, return=minimal leaves the orders out of the results."),
		header(keyHeader, "Any text of up to 255 bytes. A repeat returns the first order; other content gets 422."),
	}
	one := operation(keys.Ingest, "place-order", http.MethodPost, "/orders", "Place an order")
	one.Parameters = headers
	one.RequestBody = &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{jsonType: {Schema: r.schema(newOrder{})}}}
	one.Responses["201"] = &huma.Response{
		Description: "Kafka has the order. After a wait, the reply carries the verdict.",
		Content: map[string]*huma.MediaType{jsonType: {
			Schema: &huma.Schema{AnyOf: []*huma.Schema{r.schema(order.Order{}), r.schema(order.Scored{})}},
		}},
	}
	one.Responses["202"] = r.response("Kafka has the order, but the wait ended before its verdict.", jsonType, order.Order{})
	r.rawRoute(one, r.placeOrder)

	many := operation(keys.Ingest, "place-orders", http.MethodPost, "/orders/batch", "Place up to 10,000 orders")
	many.Parameters = headers
	many.RequestBody = &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{
		jsonType:               {Schema: r.schema([]newOrder{})},
		"application/x-ndjson": {Schema: &huma.Schema{Type: huma.TypeString, Description: "One order on each line."}},
	}}
	many.Responses["200"] = r.response("A result for each order.", jsonType, BatchReply{})
	r.rawRoute(many, r.placeOrders)
}

func (r *router) placeOrder(w http.ResponseWriter, req *http.Request) error {
	how, err := readPlacement(req)
	if err != nil {
		return err
	}
	// One byte over the limit is enough for the validation to refuse it.
	data, err := readBody(req, order.MaxBytes+1)
	if err != nil {
		return err
	}
	how.minimal = false
	result := r.place(req.Context(), how, []item{{data: data, key: how.key}})[0]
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
	how, err := readPlacement(req)
	if err != nil {
		return err
	}
	items, err := readBatch(req)
	if err != nil {
		return err
	}
	for i := range items {
		if how.key != "" {
			items[i].key = how.key + "\n" + strconv.Itoa(i) // no header holds a newline
		}
	}
	reply := BatchReply{Results: r.place(req.Context(), how, items)}
	unavailable := 0
	for _, result := range reply.Results {
		if result.Error == nil {
			reply.Accepted++
		} else if reply.Refused++; result.Status == http.StatusServiceUnavailable {
			unavailable++
		}
	}
	if unavailable == len(items) {
		p := newProblem(http.StatusServiceUnavailable, reply.Results[0].Error.Detail)
		for _, result := range reply.Results {
			p.IDs = append(p.IDs, result.ID)
		}
		return p
	}
	return writeJSON(w, http.StatusOK, reply)
}

// placement is how the caller wants its orders placed.
type placement struct {
	preferences
	key string
}

func readPlacement(req *http.Request) (how placement, err error) {
	if how.key = strings.Trim(req.Header.Get(keyHeader), `"`); len(how.key) > maxKeyBytes {
		return how, invalid(order.FieldError{Field: keyHeader, Message: "must have at most 255 bytes"})
	}
	how.preferences, err = parsePrefer(req.Header.Values("Prefer")...)
	return how, err
}

func readBody(req *http.Request, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(req.Body, limit))
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, newProblem(http.StatusRequestTimeout, "the body came too slowly; nothing was accepted")
	}
	if err != nil {
		return nil, newProblem(http.StatusBadRequest, "the body could not be read: "+err.Error())
	}
	return data, nil
}

// place validates, accepts and, if asked, waits for each order.
func (r *router) place(ctx context.Context, how placement, items []item) []BatchResult {
	intake, now, role := r.Intake(), time.Now(), r.caller(ctx).Role
	results := make([]BatchResult, len(items))
	subs, resultOf := make([]*ingest.Submission, 0, len(items)), make([]*BatchResult, 0, len(items))
	for i, item := range items {
		results[i].Line = item.line
		if o, err := intake.Parse(item.data, now); err != nil {
			results[i].refuse(r.problem(err))
		} else if o.History && !role.Covers(keys.Analyst) {
			results[i].refuse(historyRefused(role))
		} else {
			subs, resultOf = append(subs, &ingest.Submission{Order: o, Key: item.key}), append(resultOf, &results[i])
		}
	}
	r.Door.Accept(ctx, subs)
	for i, s := range subs {
		result := resultOf[i]
		if result.ID, result.Repeat = s.Order.ID, s.Repeat; s.Err != nil {
			result.refuse(r.doorProblem(s))
			continue
		}
		if result.Status = http.StatusCreated; !how.minimal {
			result.Order = s.JSON
		}
	}
	if how.wait > 0 {
		r.addVerdicts(ctx, now.Add(how.wait), subs, resultOf)
	}
	return results
}

// historyRefused keeps a checkout's key from placing orders that nobody reviews or is told of.
func historyRefused(role keys.Role) *Problem {
	p := tooLow("history", keys.Analyst, role)
	p.Errors = []order.FieldError{{Field: "history", Message: "needs the role analyst"}}
	return p
}

func (b *BatchResult) refuse(p *Problem) { b.Status, b.Error, b.Order = p.Status, p, nil }

func (r *router) doorProblem(s *ingest.Submission) *Problem {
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

// addVerdicts leaves 201 on the orders that are stored by the deadline, and 202 on the rest.
func (r *router) addVerdicts(ctx context.Context, deadline time.Time, subs []*ingest.Submission, resultOf []*BatchResult) {
	var ids, toShow []string
	var shown []int
	for _, result := range resultOf {
		if result.Error == nil {
			ids = append(ids, result.ID)
		}
	}
	outcomes := r.await(ctx, deadline, ids)
	for i, result := range resultOf {
		switch outcome := outcomes[result.ID]; {
		case result.Error != nil:
		case !outcome.Stored:
			result.Status, result.DeadLetter = http.StatusAccepted, outcome.Letter
		case result.Order != nil:
			toShow, shown = append(toShow, result.ID), append(shown, i)
		}
	}
	rows, err := r.Orders.FindAll(ctx, toShow)
	for n, i := range shown {
		switch {
		case err != nil || rows[n] == nil:
			resultOf[i].Status = http.StatusAccepted
		case !subs[i].Order.Hashed().Repeats(rows[n].Hash, rows[n].CreatedAt):
			// Another order got the id first, past the claims: its verdict is not this caller's.
			resultOf[i].refuse(invalid(order.FieldError{Field: "id", Message: ingest.ErrIDTaken.Error()}))
		default:
			resultOf[i].Order = rows[n].AppendJSON(nil)
		}
	}
}
