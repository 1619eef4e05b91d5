package api

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDevAnswersOnlyThisMachinesOwnPagesAndPrograms(t *testing.T) {
	f := newTestServer(true)
	f.Open(&Backend{})
	for request, want := range map[string]int{
		"GET localhost:8080":                                                   200,
		"POST 127.0.0.1:8080":                                                  200,
		"POST [::1]:8080 Origin=http://[::1]:8080":                             200,
		"POST localhost:8080 Sec-Fetch-Site=same-origin":                       200,
		"GET localhost:8080 Sec-Fetch-Site=cross-site Sec-Fetch-Dest=document": 200,

		"GET shop.example:8080":                                                 403,
		"GET localhost.shop.example":                                            403,
		"GET 0.0.0.0:8080":                                                      403,
		"GET localhost:8080 Origin=null":                                        403,
		"GET localhost:8080 Origin=https://shop.example":                        403,
		"POST localhost:8080 Origin=http://localhost:3000":                      403,
		"GET localhost:8080 Sec-Fetch-Site=same-site Sec-Fetch-Dest=script":     403,
		"GET localhost:8080 Sec-Fetch-Site=cross-site Sec-Fetch-Dest=iframe":    403,
		"POST localhost:8080 Sec-Fetch-Site=cross-site Sec-Fetch-Dest=document": 403,
	} {
		words := strings.Fields(request)
		req, reply := httptest.NewRequest(words[0], "http://"+words[1]+"/session", nil), httptest.NewRecorder()
		for _, header := range words[2:] {
			name, value, _ := strings.Cut(header, "=")
			req.Header.Set(name, value)
		}
		f.ServeHTTP(reply, req)
		assert.Equal(t, want, reply.Code, request)
		assert.Contains(t, reply.Header().Get("Content-Security-Policy"), "default-src 'none'", request)
		assert.Equal(t, "no-store", reply.Header().Get("Cache-Control"), request)
	}
}

func TestCallsFromAPageAreNotCountedAsRequests(t *testing.T) {
	f := newTestServer(false)
	req := httptest.NewRequest(http.MethodGet, "/health", nil)
	f.ServeHTTP(httptest.NewRecorder(), req)
	f.ServeHTTP(httptest.NewRecorder(), req.WithContext(Internal(t.Context())))
	metrics := httptest.NewRecorder()
	f.ServeHTTP(metrics, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	assert.Contains(t, metrics.Body.String(), `route="/health",status="200"} 1`)
}
