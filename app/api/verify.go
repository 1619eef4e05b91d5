package api

import (
	"context"
	"net/http"

	"sluice/handlers/keys"
	"sluice/handlers/verify"
)

func (r *router) verifyRoutes() {
	route(r, operation(keys.Admin, "verify", http.MethodPost, "/verify", "Reconcile Kafka, PostgreSQL and Redis"),
		func(ctx context.Context, in *body[verify.Options]) (*verify.Report, error) {
			return r.Verifier.Run(ctx, in.Body)
		})
}
