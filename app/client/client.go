// Package client calls a running Sluice over HTTP, for the command line and the console.
package client

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"sluice/app/api"
)

// defaultTransport keeps an idle connection for each of an import's requests.
var defaultTransport http.RoundTripper = retryAfter{
	&http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute},
}

// Client calls one Sluice.
type Client struct {
	URL    string
	APIKey string
	// Transport sends the requests. The default uses the network, and retries after each 429.
	Transport http.RoundTripper
}

// Batch holds the options of PostBatch.
type Batch struct {
	// Wait is how long the server may wait for the verdicts, in whole seconds.
	Wait time.Duration
	// Minimal leaves the orders out of the results.
	Minimal bool
	// Ordered, if set, has the orders scored in turn. It is called if the server says, before its wait, that Kafka has them all.
	Ordered func()
}

// PostBatch sends orders, each one line of JSON. An order that has an id can
// safely be sent again after any error.
func (c Client) PostBatch(ctx context.Context, orders [][]byte, options Batch) (api.BatchReply, error) {
	header := http.Header{"Content-Type": {"application/x-ndjson"}}
	if options.Wait > 0 {
		header.Add("Prefer", fmt.Sprintf("wait=%.0f", options.Wait.Seconds()))
	}
	if options.Minimal {
		header.Add("Prefer", "return=minimal")
	}
	if options.Ordered != nil {
		header.Add("Prefer", api.PreferOrdered)
	}
	var reply api.BatchReply
	body := bytes.Join(orders, []byte("\n"))
	err := c.do(ctx, http.MethodPost, "/orders/batch", header, body, func(base string, resp *http.Response) error {
		if options.Ordered != nil && resp.Header.Get("Preference-Applied") == api.PreferOrdered {
			options.Ordered()
		}
		return readJSON(base, resp, &reply)
	})
	return reply, err
}

// Call sends body, if not nil, as JSON, and decodes the response into reply, if not nil.
// An error response is returned as an *api.Problem.
func (c Client) Call(ctx context.Context, method, path string, body, reply any) error {
	return c.call(ctx, method, path, http.Header{}, body, reply)
}

// PostOnce posts body under an idempotency key, so that a repeat takes no effect.
func (c Client) PostOnce(ctx context.Context, path, key string, body, reply any) error {
	return c.call(ctx, http.MethodPost, path, http.Header{"Idempotency-Key": {key}}, body, reply)
}

func (c Client) call(ctx context.Context, method, path string, header http.Header, body, reply any) (err error) {
	var data []byte
	if body != nil {
		header.Set("Content-Type", "application/json")
		data, err = json.Marshal(body)
		if err != nil {
			return err
		}
	}
	return c.send(ctx, method, path, header, data, reply)
}

// Stream posts body as JSON, and passes the response to read as it arrives.
func (c Client) Stream(ctx context.Context, path string, body any, read func(io.Reader) error) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return c.do(ctx, http.MethodPost, path, http.Header{"Content-Type": {"application/json"}}, data,
		func(_ string, resp *http.Response) error { return read(resp.Body) })
}

func (c Client) send(ctx context.Context, method, path string, header http.Header, body []byte, reply any) error {
	return c.do(ctx, method, path, header, body, func(base string, resp *http.Response) error { return readJSON(base, resp, reply) })
}

func readJSON(base string, resp *http.Response, reply any) error {
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		return fmt.Errorf("read the answer from %s: %w", base, err)
	}
	if reply == nil {
		return nil
	}
	if err := json.Unmarshal(data, reply); err != nil {
		return fmt.Errorf("%s does not answer like Sluice: %w", base, err)
	}
	return nil
}

// do sends one request, and passes a successful response to read.
func (c Client) do(
	ctx context.Context, method, path string, header http.Header, body []byte, read func(base string, resp *http.Response) error,
) error {
	base := strings.TrimRight(c.URL, "/")
	if !strings.Contains(base, "://") {
		base = "http://" + base
	}
	req, err := http.NewRequestWithContext(ctx, method, base+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header = header
	base = req.URL.Scheme + "://" + req.URL.Host // for error messages, without any password
	if c.APIKey != "" {
		req.Header.Set("Authorization", "Bearer "+c.APIKey)
	}
	resp, err := (&http.Client{Transport: cmp.Or(c.Transport, defaultTransport)}).Do(req)
	if err != nil {
		return fmt.Errorf("cannot reach Sluice (start it, or set --url): %w", err)
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode >= http.StatusMultipleChoices {
		problem := &api.Problem{Status: resp.StatusCode, Detail: base + path + " answered " + resp.Status}
		_ = json.UnmarshalRead(resp.Body, problem) // if the body is a proxy's error page, the detail stays the status line
		refused := resp.StatusCode == http.StatusUnauthorized
		switch {
		case refused && c.APIKey == "":
			problem.Detail = base + " asks for a key, and SLUICE_API_KEY is not set; sluice keys create makes one"
		case refused:
			problem.Detail = "SLUICE_API_KEY was refused: " + problem.Detail
		}
		return problem
	}
	return read(base, resp)
}
