package middleware

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTracingThatIsOffAllocatesNothingAndAddsNoHeader(t *testing.T) {
	const place = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	request := httptest.NewRequest(http.MethodPost, "/orders", nil)
	request.Header.Set(traceHeader, place)
	msg, header := NewMessage(t.Context(), "key", nil), http.Header{}

	assert.Zero(t, testing.AllocsPerRun(100, func() {
		r, served := TraceRequest(request)
		ctx, step := StartStep(ResumeTrace(r.Context(), place), "store order", "id")
		traceMessage(ctx, msg)
		TraceCall(ctx, header)
		step.NoteStatus(http.StatusOK)
		step.End(nil)
		served.EndRequest("POST /orders", http.StatusCreated)
	}))
	assert.NotContains(t, msg.Metadata, traceHeader)
	assert.Empty(t, header)
}
