package api

import (
	"context"
	"net/http"
	"strconv"

	"sluice/app/internal/apikey"
	"sluice/app/internal/loss"
	"sluice/handlers/order"
)

type listLossesRequest struct {
	Paging
	All bool `query:"all" doc:"Also those that are acknowledged."`
}

func (r *router) lossRoutes() {
	route(r, operation(apikey.Analyst, "list-losses", http.MethodGet, "/losses", "List the records that Kafka deleted unread"), r.listLosses)
	route(r, operation(apikey.Admin, "acknowledge-losses", http.MethodPost, "/losses/acknowledge",
		"Acknowledge losses, and list those that were open"),
		r.acknowledgeLosses)
}

func (r *router) listLosses(ctx context.Context, in *listLossesRequest) (page Page[loss.Loss], err error) {
	before, err := in.before()
	if err != nil {
		return page, err
	}
	losses, err := r.Losses.List(ctx, in.All, before, in.Limit+1)
	return pageOf(in.Paging, losses, func(l loss.Loss) string { return strconv.FormatInt(l.ID, 10) }), err
}

func (r *router) acknowledgeLosses(ctx context.Context, in *body[loss.Acknowledgement]) (page Page[loss.Loss], err error) {
	if in.Body.All == (len(in.Body.IDs) > 0) {
		return page, invalid(order.FieldError{Field: "ids", Message: "must be given, or else all, but not both"})
	}
	page.Items, err = r.Losses.Acknowledge(ctx, in.Body)
	return page, err
}
