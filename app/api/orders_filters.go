package api

import (
	"context"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"sluice/handlers/order"
)

// withEntityFilters gives an operation one query parameter for each entity. Its handler reads them with entityFilters.
func withEntityFilters(op huma.Operation) huma.Operation {
	for _, f := range order.EntityFields {
		op.Parameters = append(op.Parameters, &huma.Param{
			Name: f.Name, In: "query", Description: f.Doc, Schema: &huma.Schema{Type: huma.TypeString},
		})
	}
	op.Middlewares = append(op.Middlewares, extractEntityFilters)
	return op
}

type entityFiltersKey struct{}

// extractEntityFilters moves the entities from the query to the context, because huma
// refuses any parameter that is not a field of the handler's input struct.
func extractEntityFilters(ctx huma.Context, next func(huma.Context)) {
	req, w := humago.Unwrap(ctx)
	var like order.Order
	others := strings.Split(req.URL.RawQuery, "&")
	for _, f := range order.EntityFields {
		f.Set(&like, ctx.Query(f.Name))
		others = slices.DeleteFunc(others, func(pair string) bool {
			name, _, _ := strings.Cut(pair, "=")
			return name == f.Name
		})
	}
	req = req.Clone(context.WithValue(ctx.Context(), entityFiltersKey{}, like))
	req.URL.RawQuery = strings.Join(others, "&")
	next(humago.NewContext(ctx.Operation(), req, w))
}

// entityFilters returns an order that has the entities which the request filters by.
func entityFilters(ctx context.Context) order.Order {
	like, _ := ctx.Value(entityFiltersKey{}).(order.Order)
	return like
}
