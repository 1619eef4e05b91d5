package console

import (
	"bytes"
	"cmp"
	"io"
	"net/http"

	"sluice/app/api"
)

// inProcess carries a page's calls to the API without a network, as the page's own caller.
type inProcess struct {
	api   http.Handler
	w     http.ResponseWriter
	outer *http.Request
}

func (t inProcess) RoundTrip(req *http.Request) (*http.Response, error) {
	inner := req.Clone(api.Internal(req.Context()))
	inner.Host, inner.RemoteAddr, inner.TLS = t.outer.Host, t.outer.RemoteAddr, t.outer.TLS
	for _, name := range []string{"Cookie", "Authorization", "X-Forwarded-Proto"} {
		if inner.Header[name] == nil {
			inner.Header[name] = t.outer.Header[name]
		}
	}
	answer := &responseRecorder{header: http.Header{}}
	t.api.ServeHTTP(answer, inner)
	for _, cookie := range answer.header["Set-Cookie"] {
		t.w.Header().Add("Set-Cookie", cookie)
	}
	status := cmp.Or(answer.status, http.StatusOK)
	return &http.Response{
		StatusCode: status, Status: http.StatusText(status), Header: answer.header, Body: io.NopCloser(&answer.Buffer), Request: req,
	}, nil
}

type responseRecorder struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *responseRecorder) Header() http.Header    { return r.header }
func (r *responseRecorder) WriteHeader(status int) { r.status = status }
