// Package shop is a module of its own, which links every example of both manuals into one test binary.
package shop

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	presentloyalty "shop/present/loyalty"
	presentreceipts "shop/present/receipts"
	presentsignal "shop/present/signal"
	presenttest "shop/present/test"
	presentwarehouse "shop/present/warehouse"
	presentwebhook "shop/present/webhook"
	releasedloyalty "shop/released/loyalty"
	releasedreceipts "shop/released/receipts"
	releasedsignal "shop/released/signal"
	releasedtest "shop/released/test"
	releasedwebhook "shop/released/webhook"
	"sluice/app/apptest"
	"sluice/app/client"
)

var programs = map[string]func(){
	"released/receipts": releasedreceipts.Main,
	"present/receipts":  presentreceipts.Main,
	"present/warehouse": presentwarehouse.Main,
}

// TestMain lets the binary stand in for each of the whole programs.
func TestMain(m *testing.M) {
	if name := os.Getenv("SHOP_PROGRAM"); name != "" {
		programs[name]()
		return
	}
	m.Run()
}

func read(t *testing.T, file string) string {
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	return string(text)
}

func TestReleasedHandlerSignalAndTest(t *testing.T) {
	t.Parallel()
	releasedtest.Run(t, read(t, "released/signal.yaml"), releasedloyalty.Setup, releasedsignal.Setup)
}

func TestPresentHandlerSignalAndTest(t *testing.T) {
	t.Parallel()
	presenttest.Run(t, read(t, "present/signal.yaml"), presentloyalty.Setup, presentsignal.Setup)
}

func TestWebhookVerifiers(t *testing.T) {
	t.Parallel()
	type delivery struct {
		request *http.Request
		body    []byte
	}
	deliveries := make(chan delivery, 16)
	endpoint := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		deliveries <- delivery{r, body}
	}))
	t.Cleanup(endpoint.Close)

	s := apptest.Start(t, "")
	var added struct {
		Secret string `json:"secret"`
	}
	request := struct {
		URL string `json:"url"`
	}{endpoint.URL}
	require.NoError(t, client.Client{URL: s.URL}.Call(t.Context(), http.MethodPost, "/webhooks", request, &added))
	s.Place(`{"customer":"alice","price":10}`)

	got := <-deliveries
	for _, verify := range []func(string, []byte, *http.Request) error{releasedwebhook.Verify, presentwebhook.Verify} {
		assert.NoError(t, verify(added.Secret, got.body, got.request))
		assert.Error(t, verify(added.Secret, []byte(`{"altered":true}`), got.request))
	}
}
