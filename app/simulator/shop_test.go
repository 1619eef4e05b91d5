package simulator

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/api"
	"sluice/app/client"
	"sluice/handlers/order"
	"sluice/handlers/scoring/rules"
	"sluice/handlers/scoring/windows"
)

// shop stands in for Sluice: the real validation and built-in rules, over windows in memory.
type shop struct {
	sync.Mutex
	set    *rules.Set
	memory *windows.Memory
	scored map[string]*order.Scored
	// alterResult, if set, may change each result of the nth request.
	alterResult func(request int, result *api.BatchResult)
	requests    int
}

func newShop(t *testing.T) *shop {
	set, err := rules.Parse(rules.Builtin())
	require.NoError(t, err)
	return &shop{set: set, memory: windows.NewMemory(set.Layout()), scored: map[string]*order.Scored{}}
}

func (s *shop) score(o *order.Order) *order.Scored {
	if first := s.scored[o.ID]; first != nil {
		return first
	}
	subject := windows.Subject{Facts: s.set.Facts(o), Hash: o.Hash()}
	values := make([]order.Value, len(s.set.Windows()))
	s.memory.Add(&subject, values)
	decision := s.set.Decide(subject.Facts, values)
	subject.Revision, subject.Lifecycle = 1, &order.Lifecycle{Verdict: decision.Verdict, Status: decision.Verdict}
	s.memory.Revise(&subject)
	s.scored[o.ID] = &order.Scored{Order: *o, Decision: decision}
	return s.scored[o.ID]
}

func (s *shop) serve(t *testing.T) client.Client {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		s.Lock()
		defer s.Unlock()
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // the caller gave up
		}
		s.requests++
		var reply api.BatchReply
		for line := range bytes.Lines(body) {
			o, err := order.Validator{Currency: "USD"}.Parse(line, time.Now())
			if !assert.NoError(t, err) {
				return
			}
			result := api.BatchResult{Status: http.StatusCreated, Order: s.score(o).AppendJSON(nil)}
			if s.alterResult != nil {
				s.alterResult(s.requests, &result)
			}
			reply.Results = append(reply.Results, result)
		}
		_ = json.MarshalWrite(w, reply)
	})
}

func serve(t *testing.T, handler http.HandlerFunc) client.Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return client.Client{URL: server.URL}
}
