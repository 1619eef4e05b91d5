package api

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// limits keep slow and numerous callers from using up the process. None bounds
// how long a handler works: a wait for a verdict, a backtest or a verify.
type limits struct {
	// read is the time for a request's headers and a small body, and the longest pause in a large one.
	read time.Duration
	// write is the time for a caller to take the next piece of a reply.
	write       time.Duration
	connections int
}

var defaultLimits = limits{read: 15 * time.Second, write: time.Minute, connections: 4096}

const (
	maxHeaderBytes = 32 << 10
	idleTimeout    = 2 * time.Minute
	pieceBytes     = 64 << 10
)

func (f *Front) newServer() *http.Server {
	return &http.Server{
		Handler:        f,
		ReadTimeout:    f.limits.read,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       slog.NewLogLogger(f.Log.Handler(), slog.LevelWarn),

		DisableGeneralOptionsHandler: true,
	}
}

// Serve answers until ctx ends, and then the requests under way. A wait for a verdict is cut short after a moment.
func (f *Front) Serve(ctx context.Context, l net.Listener) error {
	server := f.newServer()
	failed := make(chan error, 1)
	go func() {
		failed <- server.Serve(&listener{Listener: l, server: server, limits: f.limits, places: make(chan struct{}, f.limits.connections), life: ctx})
	}()
	select {
	case err := <-failed:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
	}
	f.open.Store(false)
	defer time.AfterFunc(2*time.Second, f.close).Stop()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 6*time.Second)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		return server.Close()
	}
	return nil
}

// listener serves a bounded number of connections. Idle ones make way for a new one, or else it waits.
type listener struct {
	net.Listener
	server *http.Server
	limits limits
	places chan struct{}
	life   context.Context
}

func (l *listener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	// At shutdown the server waits for Accept, so the connection goes on without a place.
	for l.life.Err() == nil {
		if len(l.places) == cap(l.places) {
			l.server.SetKeepAlivesEnabled(false) // closes the idle connections
			l.server.SetKeepAlivesEnabled(true)
		}
		select {
		case l.places <- struct{}{}:
			return &conn{c, l.limits.write, sync.OnceFunc(func() { <-l.places })}, nil
		case <-time.After(100 * time.Millisecond):
		}
	}
	return c, nil
}

// conn gives up on a caller that has stopped reading, however long the reply has run.
type conn struct {
	net.Conn
	patience time.Duration
	leave    func()
}

func (c *conn) Write(data []byte) (written int, err error) {
	for piece := range slices.Chunk(data, pieceBytes) {
		_ = c.SetWriteDeadline(time.Now().Add(c.patience)) // if it is closed, Write says so
		n, err := c.Conn.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

// CloseWrite is how net/http gets a refusal through to a caller that is still sending.
func (c *conn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }

func (c *conn) Close() error {
	c.leave()
	return c.Conn.Close()
}
