package api

import (
	"context"
	"net/http"

	"sluice/app/internal/apikey"
	"sluice/app/verify"
)

func (r *router) verifyRoutes() {
	route(r, operation(apikey.Admin, "verify", http.MethodPost, "/verify", "Reconcile Kafka, PostgreSQL and Redis"),
		func(ctx context.Context, in *body[verify.Options]) (*verify.Report, error) {
			return r.Verifier.Run(ctx, in.Body)
		})
}
