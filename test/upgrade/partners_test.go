//go:build real

package upgrade

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
)

// partners are a payment provider and webhook receivers. Until recover is called, the provider gives
// no answer about orders whose ids start with "unanswered", and the receiver at /hooks/down fails.
type partners struct {
	*httptest.Server
	t *testing.T

	mu        sync.Mutex
	recovered bool
	keys      map[string]string         // the idempotency key of each order
	charges   map[string]int            // by order
	secrets   map[string]string         // by receiver
	delivered map[string]map[string]int // by receiver and event
}

func newPartners(t *testing.T) *partners {
	p := &partners{
		t: t, keys: map[string]string{}, charges: map[string]int{}, secrets: map[string]string{}, delivered: map[string]map[string]int{},
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /charges", p.charge)
	mux.HandleFunc("POST /hooks/{receiver}", p.receive)
	p.Server = httptest.NewServer(mux)
	t.Cleanup(p.Close)
	return p
}

func (p *partners) charge(w http.ResponseWriter, r *http.Request) {
	var charge struct {
		OrderID string `json:"order_id"`
	}
	if json.NewDecoder(r.Body).Decode(&charge) != nil {
		return // cut short by a shutdown
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	key := r.Header.Get("Idempotency-Key")
	if first, asked := p.keys[charge.OrderID]; asked {
		assert.Equal(p.t, first, key, "another idempotency key would charge %s twice", charge.OrderID)
	}
	p.keys[charge.OrderID] = key
	if strings.HasPrefix(charge.OrderID, "unanswered") && !p.recovered {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	p.charges[charge.OrderID]++
	_, _ = io.WriteString(w, `{"status":"completed","reference":"paid-`+charge.OrderID+`"}`)
}

func (p *partners) receive(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	p.mu.Lock()
	defer p.mu.Unlock()
	receiver := r.PathValue("receiver")
	if err != nil || receiver == "down" && !p.recovered {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	verifier, err := standardwebhooks.NewWebhook(p.secrets[receiver])
	if assert.NoError(p.t, err) && assert.NoError(p.t, verifier.Verify(body, r.Header)) {
		p.delivered[receiver][r.Header.Get("Webhook-Id")]++
	}
}

func (p *partners) addReceiver(receiver, secret string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.secrets[receiver], p.delivered[receiver] = secret, map[string]int{}
}

func (p *partners) recover() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.recovered = true
}

func (p *partners) chargesByOrder() map[string]int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.charges)
}

func (p *partners) deliveriesByEvent(receiver string) map[string]int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.delivered[receiver])
}
