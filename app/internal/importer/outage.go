package importer

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json/jsontext"

	"sluice/app/api"
)

func (r *run) noteReached(err error) {
	var problem *api.Problem
	if err == nil || errors.As(err, &problem) || connectionLost(err) {
		r.reached.Store(true)
	}
}

func (r *run) worthRetrying(err error) bool {
	var problem *api.Problem
	if errors.As(err, &problem) {
		return temporary(problem.Status)
	}
	// A server that was never reached is a wrong address, not an outage.
	var call *url.Error
	return connectionLost(err) || errors.As(err, &call) && r.reached.Load()
}

func temporary(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented
}

func neverConnected(err error) bool {
	var op *net.OpError
	return errors.As(err, &op) && (op.Op == "dial" || op.Op == "proxyconnect")
}

// connectionLost reports whether a connection was made, and then lost or timed out.
func connectionLost(err error) bool {
	var op *net.OpError
	var badJSON *jsontext.SyntacticError
	if neverConnected(err) || errors.As(err, &badJSON) {
		return false
	}
	return errors.As(err, &op) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.DeadlineExceeded)
}
