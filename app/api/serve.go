package api

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// limits protect the process from slow callers and from too many connections. They do not
// limit how long a handler runs, such as a wait for a verdict, a backtest or a verify.
type limits struct {
	// read is the time for a request's headers and a small body, and the longest pause in a large one.
	read time.Duration
	// write is the time for a caller to read the next chunk of a response.
	write       time.Duration
	connections int
}

var defaultLimits = limits{read: 15 * time.Second, write: time.Minute, connections: 4096}

const (
	maxHeaderBytes = 32 << 10
	idleTimeout    = 2 * time.Minute
)

func (s *Server) newHTTPServer() *http.Server {
	return &http.Server{
		Handler:        s,
		ReadTimeout:    s.limits.read,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ConnContext:    withConn,
		ConnState:      trackState,
		ErrorLog:       slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),

		DisableGeneralOptionsHandler: true,
	}
}

// Serve handles requests until ctx ends, and then shuts down gracefully.
// Requests that wait for a verdict get two more seconds, and all others six.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	server := s.newHTTPServer()
	failed := make(chan error, 1)
	bounded := &listener{Listener: l, limits: s.limits, serving: ctx, open: map[*conn]struct{}{}}
	go func() { failed <- server.Serve(bounded) }()
	select {
	case err := <-failed:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
	}
	s.open.Store(false)
	defer time.AfterFunc(2*time.Second, s.close).Stop()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 6*time.Second)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		return server.Close()
	}
	return nil
}
