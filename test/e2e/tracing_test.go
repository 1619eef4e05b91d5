package e2e

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// outside stands for all that Sluice calls: an OTLP collector, a payment
// provider and a webhook endpoint. The last two fail the first request that they get.
type outside struct {
	*httptest.Server
	mu      sync.Mutex
	raw     []byte
	spans   []*otlp.Span
	parents map[string][]string // the traceparent of each request, by path
}

func newOutside(t *testing.T) *outside {
	o := &outside{parents: map[string][]string{}}
	o.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		o.mu.Lock()
		defer o.mu.Unlock()
		if r.URL.Path == "/v1/traces" {
			var data otlp.TracesData // an export request has the same encoding
			assert.NoError(t, proto.Unmarshal(body, &data))
			o.raw = append(o.raw, body...)
			for _, resource := range data.ResourceSpans {
				for _, scope := range resource.ScopeSpans {
					o.spans = append(o.spans, scope.Spans...)
				}
			}
			return
		}
		o.parents[r.URL.Path] = append(o.parents[r.URL.Path], r.Header.Get("traceparent"))
		if len(o.parents[r.URL.Path]) == 1 {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		fmt.Fprint(w, `{"status":"completed"}`)
	}))
	t.Cleanup(o.Close)
	return o
}

// paths gives each span of a trace as the names from its root down. A failed one is marked with "!".
func (o *outside) paths(traceID string) (paths []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	byID := map[string]*otlp.Span{}
	for _, span := range o.spans {
		if hex.EncodeToString(span.TraceId) == traceID {
			byID[string(span.SpanId)] = span
		}
	}
	for _, span := range byID {
		var names []string
		for s := span; s != nil; s = byID[string(s.ParentSpanId)] {
			names = slices.Insert(names, 0, s.Name)
		}
		path := strings.Join(names, " > ")
		if span.Status.GetCode() == otlp.Status_STATUS_CODE_ERROR {
			path += "!"
		}
		paths = append(paths, path)
	}
	return paths
}

func traceparent(traceID, flags string) string {
	return "traceparent: 00-" + traceID + "-b7ad6b7169203331-" + flags
}

func TestOneTraceFollowsAnOrderAcrossProcessesRetriesAndReplays(t *testing.T) {
	t.Parallel()
	s, out := newSystem(t, addresses{}), newOutside(t)
	s.program = s.program.With("SLUICE_TRACE_RATIO=0")
	n := s.serve("--roles=api", "--trace-url="+out.URL)
	expect[struct{}](n, 201, n.post("/webhooks", `{"url":"`+out.URL+`/hook?token=hush"}`))
	s.program = s.program.With("OTEL_EXPORTER_OTLP_ENDPOINT=" + out.URL)
	worker := s.serve("--roles=score,dead-letters,payments,notify", "--webhook-retries=1ms", "--payment-provider=http",
		"--payment-url="+out.URL+"/charge")

	paid, replayed, unsampled := strings.Repeat("a", 32), strings.Repeat("b", 32), strings.Repeat("c", 32)
	const personal = `"customer":"hush","email":"hush@example.com","device":"hush","price":1`
	expect[orderJSON](n, 201, n.post("/orders", `{"id":"paid",`+personal+`}`, wait, traceparent(paid, "01")))
	s.awaitCount(2, `notify.deliveries WHERE state = 'delivered'`)
	out.mu.Lock()
	assert.Equal(t, []int{2, 3}, []int{len(out.parents["/charge"]), len(out.parents["/hook"])})
	for _, header := range slices.Concat(out.parents["/charge"], out.parents["/hook"]) {
		assert.Regexp(t, "^00-"+paid+"-[0-9a-f]{16}-01$", header)
	}
	out.mu.Unlock()

	s.refuse("hush")
	expect[orderJSON](n, 201, n.post("/orders", `{"id":"replayed","product":"hush","history":true,`+personal+`}`, traceparent(replayed, "01")))
	n.settle(1, 1)
	s.stopRefusing()
	require.Less(t, n.post(fmt.Sprintf("/dead-letters/%d/replay", n.letters("")[0].ID), "").status, 300)
	expect[orderJSON](n, 201, n.post("/orders", `{`+personal+`}`, traceparent(unsampled, "00")))
	n.score(personal)
	n.settle(4, 0)
	s.awaitNoLag()
	require.NoError(t, worker.Stop()) // which sends the last spans
	require.NoError(t, n.Stop())

	const scored, paying = "POST /orders > process score", "POST /orders > process score > process payments"
	assert.ElementsMatch(t, []string{
		"POST /orders", scored, scored + " > store order",
		scored + " > process notify", scored + " > process notify > webhook!", scored + " > process notify > webhook",
		paying, paying + " > store payment", paying + " > charge!", paying + " > charge",
		paying + " > process order-payments", paying + " > process notify-payments", paying + " > process notify-payments > webhook",
	}, out.paths(paid))
	assert.Subset(t, out.paths(replayed), []string{scored + "!", scored + " > store order!", scored, scored + " > store order"})
	for _, span := range out.spans {
		assert.Contains(t, []string{paid, replayed}, hex.EncodeToString(span.TraceId), "%s was not to be sampled", span.Name)
	}
	assert.NotContains(t, string(out.raw), "hush")
}

func TestTracingIsOffByDefault(t *testing.T) {
	s, n := running(t)
	expect[orderJSON](n, 201, n.post("/orders", `{"customer":"a","price":1}`, wait, traceparent(strings.Repeat("a", 32), "01")))
	n.settle(1, 0)
	for _, r := range slices.Concat(s.records("orders"), s.records("orders.decided")) {
		assert.NotContains(t, fmt.Sprintf("%s", r.Headers), "traceparent")
	}
	assert.Contains(t, s.exits(1, s.program, "serve", "--listen=127.0.0.1:0", "--trace-url=localhost:4318"), "SLUICE_TRACE_URL must look like")
	assert.Contains(t, s.exits(1, s.program, "serve", "--listen=127.0.0.1:0", "--trace-url="+n.URL, "--trace-ratio=2"), "from 0 to 1")
}
