// Package httppost sends JSON to third-party servers. It follows no redirect,
// and its errors never quote the URL, which may hold a secret.
package httppost

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"
)

const maxReplyBytes = 64 << 10

// transport is used without an http.Client, which would only add redirects and copy each request's header for them.
var transport = &http.Transport{
	Proxy:               http.ProxyFromEnvironment,
	ForceAttemptHTTP2:   true,
	MaxIdleConnsPerHost: 128,
	IdleConnTimeout:     30 * time.Second,
}

// CheckURL returns an error unless JSON can post to the address.
func CheckURL(address string) error {
	switch u, err := url.Parse(address); {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return errors.New("must look like https://host/path")
	case u.User != nil:
		return errors.New("must not hold a user or password")
	}
	return nil
}

// JSON posts body, and returns the status and the start of the reply. It ends with ctx.
func JSON(ctx context.Context, address string, header http.Header, body []byte) (status int, reply []byte, err error) {
	// If the process was frozen, the deadline may have passed before its timer has fired.
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		return 0, nil, context.DeadlineExceeded
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return 0, nil, withoutURL(err)
	}
	req.Header = header
	header.Set("Content-Type", "application/json")
	header.Set("User-Agent", "Sluice")
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return 0, nil, withoutURL(err)
	}
	defer resp.Body.Close()
	reply, _ = io.ReadAll(io.LimitReader(resp.Body, maxReplyBytes)) // the status stands; a reply that is cut short does not parse
	return resp.StatusCode, reply, nil
}

func withoutURL(err error) error {
	if quoted, ok := errors.AsType[*url.Error](err); ok {
		return quoted.Err
	}
	return err
}
