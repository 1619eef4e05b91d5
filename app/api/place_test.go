package api

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/handlers/ingest"
	"sluice/handlers/order"
	"sluice/handlers/sink"
	"sluice/test/servers"
)

func TestMain(m *testing.M) { servers.Main(m) }

// A process without the card key sends a token as it is. The worker fingerprints it, and stores the hash as sent.
func TestTheStoredRowDecidesWhetherAVerdictIsTheCallers(t *testing.T) {
	orders := sink.New(servers.MigratedDB(t))
	r := &router{Server: newTestServer(true), Backend: &Backend{Orders: orders}}
	sent := order.Order{ID: "a", Customer: "c", Quantity: 1, Currency: "USD", Card: "4000000000000003", CreatedAt: time.Unix(1000, 0).UTC()}
	stored := sink.Row{Scored: order.Scored{Order: sent, Decision: order.Decision{Verdict: order.Confirmed}}, Hash: sent.Hash()}
	stored.Status, stored.Card, stored.BaseCurrency = order.Confirmed, "fp_1", "USD"
	require.NoError(t, orders.Insert(t.Context(), []*sink.Row{&stored}, 1))
	announced := sink.Row{Scored: stored.Scored, Hash: stored.Order.Hash()}
	resultOf := func(o order.Order) BatchResult {
		return r.results(t.Context(), []placement{{
			BatchResult: BatchResult{ID: o.ID, Status: http.StatusCreated},
			sent:        &ingest.Submission{Order: &o},
			outcome:     ingest.Outcome{Stored: true, Row: &announced},
		}}, false)[0]
	}

	own := resultOf(sent)
	assert.Equal(t, http.StatusCreated, own.Status)
	assert.Contains(t, string(own.Order), `"verdict":"confirmed"`)

	sent.Quantity++
	assert.Equal(t, http.StatusUnprocessableEntity, resultOf(sent).Status)
}
