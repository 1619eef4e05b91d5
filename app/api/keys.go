package api

import (
	"context"
	"net/http"

	"sluice/app/internal/apikey"
)

type keyRequest struct {
	Name string `path:"name" doc:"Its name or its id."`
}

func (r *router) keyRoutes() {
	route(r, created(operation(apikey.Admin, "create-key", http.MethodPost, "/keys", "Make an API key, and show it this once")),
		func(ctx context.Context, in *body[apikey.Request]) (apikey.Issued, error) {
			return r.Keys.Create(ctx, in.Body)
		})
	route(r, operation(apikey.Admin, "list-keys", http.MethodGet, "/keys", "List the keys, oldest first"),
		func(ctx context.Context, _ *struct{}) (page Page[apikey.Key], err error) {
			page.Items, err = r.Keys.List(ctx)
			return page, err
		})
	route(r, operation(apikey.Admin, "revoke-key", http.MethodDelete, "/keys/{name}", "Revoke a key, and end its sessions"),
		func(ctx context.Context, in *keyRequest) (apikey.Key, error) {
			defer r.refreshKeys(ctx)
			return r.Keys.Revoke(ctx, in.Name)
		})
}

// refreshKeys reloads the key cache, so that a change holds from the caller's next request.
// If that fails, the next periodic refresh does it.
func (r *router) refreshKeys(ctx context.Context) { _ = r.Keys.Refresh(ctx) }
