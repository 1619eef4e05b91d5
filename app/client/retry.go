package client

import (
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"
)

// maxRetryTime is how long a request without a deadline is retried.
const maxRetryTime = 5 * time.Minute

// retryAfter retries a request after a 429 with Retry-After. That is safe, since Sluice sends
// one only if it has done nothing. When time runs out, it returns the 429.
type retryAfter struct{ next http.RoundTripper }

func (t retryAfter) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	deadline, ok := ctx.Deadline()
	if !ok {
		deadline = time.Now().Add(maxRetryTime)
	}
	for {
		resp, err := t.next.RoundTrip(req)
		if err != nil || resp.StatusCode != http.StatusTooManyRequests || req.GetBody == nil {
			return resp, err
		}
		seconds, _ := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16) // zero without the header
		pause := time.Duration(seconds) * time.Second
		if pause == 0 || time.Until(deadline) < 2*pause {
			return resp, nil
		}
		_ = resp.Body.Close()
		select {
		case <-time.After(pause + rand.N(pause/4)): // with jitter
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		req = req.Clone(ctx)
		req.Body, err = req.GetBody()
		if err != nil {
			return nil, err
		}
	}
}
