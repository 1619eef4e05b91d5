package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/client"
)

func TestLinksGiveOnePageOfEachKind(t *testing.T) {
	site := map[string]string{
		"/":          `<a class="x" href="/orders">o</a> <a href="/export">e</a> <a href="//127.0.0.1:1/away">a</a> <a href="#top">t</a>`,
		"/orders":    `<a href="/orders/a1">1</a> <a href="/orders/b2">2</a> <a href="?card=c&amp;live=true">c</a> <a href="/">home</a>`,
		"/orders/a1": `<a href="/broken">b</a>`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if text, found := site[req.URL.Path]; found {
			w.Header().Set("Content-Type", "text/html")
			_, _ = io.WriteString(w, text)
		} else if req.URL.Path != "/export" {
			http.NotFound(w, req)
		}
	}))
	defer server.Close()

	paths, err := (&turn{api: client.Client{URL: server.URL}}).findLinks(t.Context())
	require.NoError(t, err)
	assert.Equal(t, map[string]string{
		"Console, `/`":                     "/",
		"Console, `/orders`":               "/orders",
		"Console, `/orders/…`":             "/orders/a1",
		"Console, `/orders?card=…&live=…`": "/orders?card=c&live=true",
		"Console, `/broken`":               "/broken",
	}, paths)
}
