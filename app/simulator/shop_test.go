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

// shop stands in for Sluice: the real validation and built-in rules, over
// windows that are recomputed for each order.
type shop struct {
	sync.Mutex
	set    *rules.Set
	logs   map[string][]order.Facts
	scored map[string]*order.Scored
	// meddle, if set, may change each result of the nth request.
	meddle   func(request int, result *api.BatchResult)
	requests int
}

func newShop(t *testing.T) *shop {
	set, err := rules.Parse(rules.Builtin())
	require.NoError(t, err)
	return &shop{set: set, logs: map[string][]order.Facts{}, scored: map[string]*order.Scored{}}
}

func (s *shop) score(o *order.Order) *order.Scored {
	if first := s.scored[o.ID]; first != nil {
		return first
	}
	facts := s.set.Facts(o)
	values := make([]order.Value, len(s.set.Windows()))
	keys := map[string]bool{}
	for i, w := range s.set.Windows() {
		key := w.By[0].Name + ":" + w.By[0].Entity(facts)
		keys[key] = true
		log := s.logs[key]
		if !w.Previous {
			log = append(log, facts)
		}
		values[i] = aggregate(w, log, o.CreatedAt)
	}
	for key := range keys {
		s.logs[key] = append(s.logs[key], facts)
	}
	s.scored[o.ID] = &order.Scored{Order: *o, Decision: s.set.Decide(facts, values)}
	return s.scored[o.ID]
}

func aggregate(w windows.Feature, log []order.Facts, at time.Time) order.Value {
	var count int64
	var sum order.Decimal
	distinct := map[string]bool{}
	for _, f := range log {
		if f.CreatedAt.After(at.Add(-w.Window)) && !f.CreatedAt.After(at.Add(windows.Lookahead)) {
			if count++; w.Agg.Input != windows.NoInput {
				distinct[w.Of.Entity(f)] = true
				sum.Decimal = sum.Add(w.Of.Read(f).Number.Decimal)
			}
		}
	}
	switch w.Agg.Name {
	case "count":
		return order.NumberValue(order.Int(count))
	case "distinct":
		return order.NumberValue(order.Int(int64(len(distinct))))
	}
	mean, err := sum.Div64(uint64(count))
	if err != nil {
		return order.Value{}
	}
	return order.NumberValue(order.Decimal{Decimal: mean})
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
			o, err := order.Intake{Currency: "USD"}.Parse(line, time.Now())
			if !assert.NoError(t, err) {
				return
			}
			result := api.BatchResult{Status: http.StatusCreated, Order: s.score(o).AppendJSON(nil)}
			if s.meddle != nil {
				s.meddle(s.requests, &result)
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
