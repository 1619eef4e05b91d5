package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheDemoFillsSluiceAndTouchesNothingReal(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	outside := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer outside.Close()
	s := &system{T: t, dir: t.TempDir(), program: sluice.With("SLUICE_PAYMENT_PROVIDER=http", "SLUICE_PAYMENT_URL="+outside.URL)}
	data := filepath.Join(s.dir, "data")
	demo := []string{"dev", "--demo", "--kafka-port=0", "--data=" + data}

	require.NoError(t, os.MkdirAll(filepath.Join(data, "demo"), 0o700))
	assert.Contains(t, s.exits(1, s.program, demo...), "was not made by Sluice")
	require.NoError(t, os.Remove(filepath.Join(data, "demo")))

	n := s.launch(demo...).ready()
	expect[struct{}](n, 201, n.post("/webhooks", `{"url":"`+outside.URL+`"}`))
	n.score(`"id":"mine","customer":"a","price":1`)
	assert.Equal(t, "sandbox", n.paid("mine").Provider)
	eventually(t, "an attack has begun", func() bool { return strings.Contains(n.Log(), "card tester") })
	eventually(t, "the bad records are dead letters", func() bool { return len(n.letters("")) == 6 })
	assert.Contains(t, n.Log(), "Open the console: "+n.URL)
	assert.NotEmpty(t, get[pageJSON[orderJSON]](n, "/orders?status=review&live=true").Items)
	assert.Contains(t, string(n.do(http.MethodGet, "/audit?action=order.review", "").body), "decline")
	type step struct {
		MaxDelayMS int64 `json:"max_delay_ms"`
	}
	for _, s := range get[struct{ Steps []step }](n, "/activity?span=30d").Steps {
		assert.Less(t, s.MaxDelayMS, time.Hour.Milliseconds(), "a past order was sent as a live one")
	}
	assert.Equal(t, "89.99", n.balance("demo-shop"))
	trial := n.backtest("--rules", "../../handlers/scoring/rules/builtin.yaml")
	assert.Greater(t, trial.All.Fraud, 100)
	assert.Greater(t, trial.All.Genuine, 1000)
	assert.Contains(t, s.exits(1, s.program, demo...), "in use by another Sluice")
	assert.Zero(t, calls.Load())
	require.NoError(t, n.Kill())

	n = s.launch(demo...).ready()
	expect[problemJSON](n, 404, n.do(http.MethodGet, "/orders/mine", ""))
	assert.NoDirExists(t, filepath.Join(data, "postgres"))
	require.NoError(t, n.Stop())
	assert.Zero(t, n.ExitCode())
}
