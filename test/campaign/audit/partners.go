package audit

import (
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"

	"github.com/go-json-experiment/json"
	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// Charge is one time that money was asked of a customer.
type Charge struct {
	OrderID, Amount string
	Refused         bool
}

// Webhook is one request that reached the endpoint.
type Webhook struct {
	ID, Type, OrderID string
	Body              [sha256.Size]byte
	// Taken says that it was answered with a 200. Forged says why its signature is bad.
	Taken  bool
	Forged string
}

// Partners are a payment provider at /charges and a webhook endpoint at /hooks. Both are unreliable.
type Partners struct {
	mu       sync.Mutex
	verifier *webhooks.Webhook
	byKey    map[string]Charge
	hooks    []Webhook
}

// SetSecret sets the secret with which the endpoint checks signatures.
func (p *Partners) SetSecret(secret string) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.byKey = map[string]Charge{}
	p.verifier, err = webhooks.NewWebhook(secret)
	return err
}

// ServeHTTP fails one request in a hundred before it acts, and loses the reply to another after.
func (p *Partners) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	luck, reply := rand.IntN(100), ""
	p.mu.Lock()
	defer p.mu.Unlock()
	if r.URL.Path == "/hooks" {
		p.takeWebhook(r.Header, body, luck > 1)
	} else if luck != 0 {
		reply = p.charge(r.Header.Get("Idempotency-Key"), body)
	}
	switch luck {
	case 0:
		w.WriteHeader(http.StatusServiceUnavailable)
	case 1:
		panic(http.ErrAbortHandler)
	default:
		fmt.Fprint(w, reply)
	}
}

// charge charges once for each key, as a real provider does, whatever the order.
func (p *Partners) charge(key string, body []byte) string {
	var request struct {
		OrderID string `json:"order_id"`
		Amount  string `json:"amount"`
	}
	_ = json.Unmarshal(body, &request) // an unreadable one is judged as a charge of no order
	c, known := p.byKey[key]
	if !known {
		c = Charge{request.OrderID, request.Amount, rand.IntN(20) == 0}
		p.byKey[key] = c
	}
	return `{"status":"` + c.status() + `"}`
}

func (c Charge) status() string {
	if c.Refused {
		return "refused"
	}
	return "completed"
}

func (p *Partners) takeWebhook(header http.Header, body []byte, taken bool) {
	var event struct {
		Type  string `json:"type"`
		Order struct {
			ID string `json:"id"`
		} `json:"order"`
	}
	_ = json.Unmarshal(body, &event) // an unreadable one is judged as a webhook about no order
	hook := Webhook{ID: header.Get("webhook-id"), Type: event.Type, OrderID: event.Order.ID, Body: sha256.Sum256(body), Taken: taken}
	if err := p.verifier.Verify(body, header); err != nil {
		hook.Forged = err.Error()
	}
	p.hooks = append(p.hooks, hook)
}

// AddEvidence adds the charges and webhooks that the partners received.
func (p *Partners) AddEvidence(e *Evidence) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.byKey {
		e.Charges = append(e.Charges, c)
	}
	e.Webhooks = p.hooks
}
