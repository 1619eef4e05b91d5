package client

import (
	"cmp"
	"context"
	"net/http"

	"sluice/app/api"
)

// Ready returns the answer of GET /ready, also when that is "not ready".
func (c Client) Ready(ctx context.Context) (ready api.Readiness, err error) {
	c.Transport = acceptUnavailable{cmp.Or(c.Transport, defaultTransport)}
	err = c.Call(ctx, http.MethodGet, "/ready", nil, &ready)
	return ready, err
}

// acceptUnavailable turns a 503 into a 200, so that its body is decoded as a normal response.
type acceptUnavailable struct{ http.RoundTripper }

func (t acceptUnavailable) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.RoundTripper.RoundTrip(req)
	if err == nil && resp.StatusCode == http.StatusServiceUnavailable {
		resp.StatusCode = http.StatusOK
	}
	return resp, err
}
