package api

import (
	"context"
	"net/http"

	"sluice/app/internal/apikey"
)

// unqueued lists the routes that start without waiting for a slot: the probes, and those whose
// work is batched with other callers'. They read their own bodies.
var unqueued = map[string]bool{
	"GET /health": true, "GET /ready": true, "POST /orders": true, "POST /orders/batch": true, "GET /orders/{id}": true,
}

// endpoint is a route and the largest body that it accepts. Zero means that it reads no body.
type endpoint struct {
	Mount
	maxBodyBytes int64
}

// serveWithinLimits runs a route's handler within the caller's quota, or returns the reason for refusing.
// It may replace the request's body. key is nil for a route that needs no key.
func (s *Server) serveWithinLimits(e endpoint, key *apikey.Key, w http.ResponseWriter, req *http.Request) error {
	ctx := req.Context()
	page, isPageCall := ctx.Value(usageKey{}).(*usage)
	if isPageCall { // the console's page that makes this call is already counted
		err := bufferBody(req, e.maxBodyBytes, page.reserve)
		if err == nil {
			e.Handler.ServeHTTP(w, req)
		}
		return err
	}
	if e.maxBodyBytes == 0 {
		ignoreBody(w, req)
	}
	req.Body = s.withUploadDeadline(w, req)
	var q *quota
	if key != nil {
		q = s.quotas.of(key.ID, s.Limits.RateLimit)
	} else {
		// Callers without a key share one quota per route. Read the body first, so that a slow sender cannot hold it.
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
