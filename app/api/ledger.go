package api

import (
	"context"
	"net/http"

	"sluice/app/internal/apikey"
	"sluice/handlers/ledger"
)

func (r *router) ledgerRoutes() {
	route(r, operation(apikey.Analyst, "get-ledger-order", http.MethodGet, "/ledger/v1/orders/{id}",
		"Read the ledger's projection of an order"),
		func(ctx context.Context, in *idRequest) (*ledger.Projection, error) { return r.Ledger.Get(ctx, in.ID) })
}
