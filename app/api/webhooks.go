package api

import (
	"context"
	"net/http"
	"strconv"

	"sluice/app/internal/apikey"
	"sluice/handlers/notify"
)

// NewEndpoint is the body of POST /webhooks.
type NewEndpoint struct {
	URL   string   `json:"url" maxLength:"2000" example:"https://shop.example/hooks/sluice"`
	Types []string `json:"types,omitempty" enum:"order.scored,order.reviewed,payment.completed,payment.refused" uniqueItems:"true"`
}

// Requeued answers POST /webhooks/{id}/retry.
type Requeued struct {
	Queued int64 `json:"queued"`
}

type endpointRequest struct {
	ID int64 `path:"id"`
}

type deliveriesRequest struct {
	Paging
	notify.Filter
	ID int64 `path:"id"`
}

func (r *router) webhookRoutes() {
	route(r, created(operation(apikey.Admin, "add-webhook", http.MethodPost, "/webhooks",
		"Send later events to an address: of all types, unless given")),
		func(ctx context.Context, in *body[NewEndpoint]) (*notify.Endpoint, error) {
			return r.Webhooks.Add(ctx, in.Body.URL, in.Body.Types)
		})
	// An endpoint's URL may hold a secret.
	route(r, operation(apikey.Admin, "list-webhooks", http.MethodGet, "/webhooks", "List the endpoints"),
		func(ctx context.Context, _ *struct{}) (page Page[notify.Endpoint], err error) {
			page.Items, err = r.Webhooks.Endpoints(ctx)
			return page, err
		})
	route(r, operation(apikey.Admin, "remove-webhook", http.MethodDelete, "/webhooks/{id}", "Stop sending to an endpoint"),
		func(ctx context.Context, in *endpointRequest) (*notify.Endpoint, error) {
			return r.Webhooks.Remove(ctx, in.ID)
		})
	route(r, operation(apikey.Admin, "retry-webhooks", http.MethodPost, "/webhooks/{id}/retry", "Send an endpoint's undelivered events now"),
		func(ctx context.Context, in *endpointRequest) (reply Requeued, err error) {
			reply.Queued, err = r.Webhooks.Retry(ctx, in.ID)
			return reply, err
		})
	route(r, operation(apikey.Analyst, "list-deliveries", http.MethodGet, "/webhooks/{id}/deliveries",
		"Read an endpoint's delivery log, newest first"), r.listDeliveries)
}

func (r *router) listDeliveries(ctx context.Context, in *deliveriesRequest) (page Page[notify.Delivery], err error) {
	before, err := in.before()
	if err != nil {
		return page, err
	}
	all, err := r.Webhooks.Deliveries(ctx, in.ID, in.Filter, before, in.Limit+1)
	return pageOf(in.Paging, all, func(d notify.Delivery) string { return strconv.FormatInt(d.ID, 10) }), err
}
