package api

import (
	"context"
	"net/http"

	"sluice/app/internal/apikey"
)

// unqueued are the routes that need no slot to begin: the probes, and those whose
// work is batched with other callers'. They read their own bodies, if any.
var unqueued = map[string]bool{
	"GET /health": true, "GET /ready": true, "POST /orders": true, "POST /orders/batch": true, "GET /orders/{id}": true,
}

// endpoint is a route with the largest body that it takes. Zero is for one that reads none.
type endpoint struct {
	Mount
	maxBodyBytes int64
}

// serveWithinLimits runs a route's handler, or returns why it may not. It may replace
// the request's body. Key is nil for a route that needs none.
func (s *Server) serveWithinLimits(e endpoint, key *apikey.Key, w http.ResponseWriter, req *http.Request) error {
	ctx := req.Context()
	page, isPageCall := ctx.Value(usageKey{}).(*usage)
	if isPageCall { // the page itself was counted
		err := bufferBody(req, e.maxBodyBytes, page.reserve)
		if err == nil {
			e.Handler.ServeHTTP(w, req)
		}
		return err
	}
	if e.maxBodyBytes == 0 {
		ignoreBody(w, req)
	}
	req.Body = s.paced(w, req)
	var q *quota
	if key != nil {
		q = s.quotas.of(key.ID, s.Limits.RateLimit)
	} else {
		// Strangers share one quota for each route, so a slow body must arrive before it counts.
		if err := bufferBody(req, min(e.maxBodyBytes, maxKeylessBodyBytes), func(int64) error { return nil }); err != nil {
			return err
		}
		q = s.quotas.of(e.Pattern, 0)
	}
	u, err := q.begin()
	if err != nil {
		return err
	}
	defer u.end()
	defer markBusy(ctx)()
	if !unqueued[e.Pattern] {
		if err := bufferBody(req, e.maxBodyBytes, u.reserve); err != nil {
			return err
		}
		if err := u.acquireSlot(ctx); err != nil {
			return err
		}
	}
	e.Handler.ServeHTTP(w, req.WithContext(context.WithValue(ctx, usageKey{}, u)))
	return nil
}
