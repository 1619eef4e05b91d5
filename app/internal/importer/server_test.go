package importer

import (
	"bytes"
	"errors"
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/require"

	"sluice/app/api"
	"sluice/app/client"
	"sluice/handlers/feedback"
	"sluice/handlers/order"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line still overrides it
	os.Exit(m.Run())
}

// server stands in for POST /orders/batch and POST /labels.
type server struct {
	client.Client
	// before may answer a call itself, and after may change what is said of a row.
	before func(w http.ResponseWriter, call, rows int) (answered bool)
	after  func(call int, result *api.BatchResult)

	mu     sync.Mutex
	calls  int
	byID   map[string]*order.Order
	stored []*order.Order
}

func newServer(t *testing.T) *server {
	s := &server{byID: map[string]*order.Order{}}
	listener := httptest.NewServer(s)
	t.Cleanup(listener.Close)
	s.URL = listener.URL
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if r.URL.Path == "/labels" {
		var request api.LabelsRequest
		_ = json.Unmarshal(body, &request)
		_ = json.NewEncoder(w).Encode(feedback.Labelled{Stored: len(request.Labels)})
		return
	}
	lines := bytes.Split(body, []byte("\n"))
	s.mu.Lock()
	s.calls++
	call := s.calls
	s.mu.Unlock()
	if s.before != nil && s.before(w, call, len(lines)) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var reply api.BatchReply
	for _, line := range lines {
		result := s.take(line)
		if s.after != nil {
			s.after(call, &result)
		}
		reply.Results = append(reply.Results, result)
	}
	_ = json.NewEncoder(w).Encode(reply)
}

func (s *server) take(line []byte) api.BatchResult {
	o, err := order.Validator{Currency: "USD", Cards: order.CardKey("key")}.Parse(line, time.Now())
	if err != nil {
		var invalid order.Invalid
		errors.As(err, &invalid)
		return api.BatchResult{Status: 422, Error: &api.Problem{Detail: err.Error(), Errors: invalid}}
	}
	first, repeat := s.byID[o.ID]
	switch {
	case !repeat:
		s.byID[o.ID], s.stored = o, append(s.stored, o)
	case !o.Hashed().Repeats(first.Hash(), first.CreatedAt):
		return api.BatchResult{Status: 422, Error: &api.Problem{Detail: `id "` + o.ID + `" is taken`}}
	}
	return api.BatchResult{Status: 201, ID: o.ID, Repeat: repeat}
}

// files writes each text to a file, and returns the options that import them.
func files(t *testing.T, texts ...string) Options {
	var opts Options
	for _, text := range texts {
		name := filepath.Join(t.TempDir(), "orders.csv")
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
		opts.Files = append(opts.Files, name)
	}
	return opts
}

func counts(r Report) [4]int { return [4]int{r.Read, r.Stored, r.AlreadyThere, r.Refused} }
