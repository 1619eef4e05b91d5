package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/require"
)

// The tests spell out the wire formats, rather than borrow the product's types.
type (
	orderJSON struct {
		ID, Customer, Card, Currency string
		Status, Verdict              string
		CreatedAt                    time.Time `json:"created_at"`
		Price                        json.Number
		Score                        int
		RulesVersion                 int `json:"rules_version"`
		Features                     map[string]json.Number
		Reasons                      json.RawMessage
	}
	problemJSON struct {
		Status     int
		Detail, ID string
		Errors     []struct{ Field, Message string }
		DeadLetter *struct{ ID int } `json:"dead_letter"`
	}
	statsJSON struct {
		Orders      int
		ByStatus    map[string]int `json:"by_status"`
		DeadLetters int            `json:"dead_letters"`
		Lag         *int
	}
	letterJSON struct {
		ID, Partition, Offset, Attempts, Replays int
		State, Topic, Handler, Error             string
		OrderID                                  string `json:"order_id"`
		Payload                                  []byte `json:"payload_base64"`
		Key                                      []byte `json:"key_base64"`
		Headers                                  []struct{ Name, Value []byte }
		History                                  []struct{ Kind, Error string }
	}
	pageJSON[T any] struct {
		Items      []T
		NextCursor string `json:"next_cursor"`
	}
	batchJSON struct {
		Accepted, Refused int
		Results           []struct {
			Status, Line int
			ID           string
			Repeat       bool
			Order        orderJSON
			Error        problemJSON
		}
	}
)

const wait = "Prefer: wait=60"

var httpClient = &http.Client{
	Timeout: patience, Transport: &http.Transport{MaxIdleConnsPerHost: 64},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

type response struct {
	status int
	header http.Header
	body   []byte
}

// try may be called from any goroutine. Each header is "Name: value". The admin's key is sent unless one is Authorization.
func (n *node) try(method, path, body string, headers ...string) (response, error) {
	req, err := http.NewRequestWithContext(n.t.Context(), method, n.URL+path, strings.NewReader(body))
	if err != nil {
		return response{}, err
	}
	if body != "" {
		req.Header.Set("Content-Type", "application/json")
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Add(name, value)
		if name == "Host" {
			req.Host = value
		}
	}
	if req.Header["Authorization"] == nil {
		req.Header.Set("Authorization", "Bearer "+n.system.key)
	}
	resp, err := httpClient.Do(req)
	if err != nil {
		return response{}, err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return response{resp.StatusCode, resp.Header, data}, err
}

func (n *node) do(method, path, body string, headers ...string) response {
	n.t.Helper()
	r, err := n.try(method, path, body, headers...)
	require.NoError(n.t, err)
	return r
}

// expect decodes a reply that must have the status.
func expect[T any](n *node, status int, r response) (reply T) {
	n.t.Helper()
	require.Equal(n.t, status, r.status, "%.2000s", r.body)
	require.NoError(n.t, json.NewDecoder(bytes.NewReader(r.body)).Decode(&reply))
	return reply
}

func get[T any](n *node, path string, headers ...string) T {
	n.t.Helper()
	return expect[T](n, http.StatusOK, n.do(http.MethodGet, path, "", headers...))
}

func (n *node) post(path, body string, headers ...string) response {
	n.t.Helper()
	return n.do(http.MethodPost, path, body, headers...)
}

// score places an order, given as the members of a JSON object, and returns its verdict.
func (n *node) score(format string, args ...any) orderJSON {
	n.t.Helper()
	return expect[orderJSON](n, http.StatusCreated, n.post("/orders", "{"+fmt.Sprintf(format, args...)+"}", wait))
}

// lines makes a batch. The format is given each order's number.
func lines(count int, format string) string {
	var b strings.Builder
	for i := range count {
		fmt.Fprintf(&b, format+"\n", i)
	}
	return b.String()
}

// settle waits until all that Kafka holds is handled, with this many rows and open dead letters.
func (n *node) settle(orders, deadLetters int) statsJSON {
	n.t.Helper()
	var s statsJSON
	eventually(n.t, fmt.Sprintf("%d orders and %d dead letters", orders, deadLetters), func() bool {
		r := n.do(http.MethodGet, "/stats", "")
		return r.status == http.StatusOK && json.Unmarshal(r.body, &s) == nil &&
			s.Lag != nil && *s.Lag == 0 && s.Orders >= orders && s.DeadLetters == deadLetters
	})
	require.Equal(n.t, orders, s.Orders)
	return s
}

func (n *node) letters(query string) []letterJSON {
	n.t.Helper()
	return get[pageJSON[letterJSON]](n, "/dead-letters?"+query).Items
}
