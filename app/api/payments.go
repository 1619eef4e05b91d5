package api

import (
	"context"
	"net/http"

	"sluice/app/internal/apikey"
	"sluice/handlers/order"
	"sluice/handlers/payment"
)

type listPaymentsRequest struct {
	Paging
	Status order.PaymentStatus `query:"status" enum:"pending,held,completed,refused"`
}

func (r *router) paymentRoutes() {
	route(r, operation(apikey.Analyst, "list-payments", http.MethodGet, "/payments", "List payments by order id"), r.listPayments)
	route(r, operation(apikey.Analyst, "get-payment", http.MethodGet, "/payments/{id}",
		"Read an order's payment, also one that has no outcome yet"),
		func(ctx context.Context, in *idRequest) (*payment.Charge, error) { return r.Payments.Get(ctx, in.ID) })
	route(r, operation(apikey.Admin, "resolve-payment", http.MethodPost, "/payments/{id}/resolve", "Decide about a held payment"),
		func(ctx context.Context, in *orderBody[payment.Resolution]) (*payment.Charge, error) {
			return r.Payments.Resolve(ctx, in.ID, in.Body)
		})
	route(r, operation(apikey.Admin, "resolve-payments", http.MethodPost, "/payments/resolve", "Decide about many held payments"),
		r.resolvePayments)
}

func (r *router) resolvePayments(ctx context.Context, in *body[payment.BulkResolution]) (payment.Resolved, error) {
	switch ids := len(in.Body.OrderIDs); {
	case (ids > 0) == (len(in.Body.Codes) > 0):
		return payment.Resolved{}, invalid(order.FieldError{Field: "order_ids", Message: "must be given, or else codes, but not both"})
	case in.Body.Reference != "" && ids != 1:
		return payment.Resolved{}, invalid(order.FieldError{Field: "reference", Message: "names one charge, so it needs exactly one order id"})
	}
	return r.Payments.ResolveAll(ctx, in.Body)
}

func (r *router) listPayments(ctx context.Context, in *listPaymentsRequest) (page Page[*payment.Charge], err error) {
	after, err := in.after()
	if err != nil {
		return page, err
	}
	all, err := r.Payments.List(ctx, in.Status, after, in.Limit+1)
	return pageOf(in.Paging, all, func(c *payment.Charge) string { return textCursor(c.OrderID) }), err
}
