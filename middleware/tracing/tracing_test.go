package tracing

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTracingThatIsOffAllocatesNothingAndAddsNoHeader(t *testing.T) {
	const parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	request := httptest.NewRequest(http.MethodPost, "/orders", nil)
	request.Header.Set(Header, parent)
	header := http.Header{}

	assert.Zero(t, testing.AllocsPerRun(100, func() {
		r, served := StartRequest(request)
		ctx, span := Start(Resume(r.Context(), parent), "store order", "id")
		Inject(ctx, header)
		span.SetHTTPStatus(http.StatusOK)
		span.End(nil)
		served.EndRequest("POST /orders", http.StatusCreated)
	}))
	assert.Empty(t, header)
}
