package api

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	json "github.com/go-json-experiment/json/v1"

	"github.com/danielgtaylor/huma/v2"

	"sluice/app/internal/apikey"
	"sluice/handlers/order"
)

const (
	keyHeader   = "Idempotency-Key"
	maxKeyBytes = 255
	// resultsPerWrite bounds the verdicts of a batch that are in memory at once.
	resultsPerWrite = 500
)

func (r *router) ingestRoutes() {
	headers := []*huma.Param{
		header("Prefer", preferDoc+" In a batch, return=minimal leaves the orders out of the results, and ordered has them scored in turn."),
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
	placements := r.place(req.Context(), opts, []item{{data: data, key: opts.key}})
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
	if opts.ordered {
		opts.onPublished = func() {
			w.Header().Set("Content-Type", jsonType)
			w.Header().Set("Preference-Applied", PreferOrdered)
			_ = http.NewResponseController(w).Flush() // if it fails, the headers go with the results
		}
	}
	placements := r.place(req.Context(), opts, items)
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
