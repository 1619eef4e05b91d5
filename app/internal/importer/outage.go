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
	if err == nil || errors.As(err, &problem) || broke(err) {
		r.reached.Store(true)
	}
}

func (r *run) worthRetrying(err error) bool {
	var problem *api.Problem
	if errors.As(err, &problem) {
		return temporary(problem.Status)
	}
	// A server that was never there is a wrong address, not an outage.
	var call *url.Error
	return broke(err) || errors.As(err, &call) && r.reached.Load()
}

func temporary(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented
}

func neverConnected(err error) bool {
	var op *net.OpError
	return errors.As(err, &op) && (op.Op == "dial" || op.Op == "proxyconnect")
}

// broke is true of a connection that was made, and then lost or left silent.
func broke(err error) bool {
	var op *net.OpError
	var garbled *jsontext.SyntacticError
	if neverConnected(err) || errors.As(err, &garbled) {
		return false
	}
	return errors.As(err, &op) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.DeadlineExceeded)
}
