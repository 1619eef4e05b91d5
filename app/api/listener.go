package api

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// minIdle is how long a connection must be idle before it may be closed to make room for a new one.
	minIdle = 500 * time.Millisecond
	// maxHeaderLines is needed beside maxHeaderBytes, as net/http keeps a short line in twenty times its size.
	maxHeaderLines  = 200
	writeChunkBytes = 64 << 10
)

var errTooManyHeaders = errors.New("too many header lines")

// listener limits the number of open connections. At the limit it closes the connection that has
// gone longest without a request in progress, whether it is idle or slow to send its headers.
type listener struct {
	net.Listener
	limits  limits
	serving context.Context // ends at shutdown

	mu   sync.Mutex
	open map[*conn]struct{}
}

func (l *listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	// Stop waiting for room at shutdown, since http.Server waits for Accept to return.
	for l.serving.Err() == nil {
		full, idlest := l.idlestIfFull()
		if !full {
			break
		}
		if idlest != nil {
			_ = idlest.Close() // its own goroutine may have closed it just now
		} else {
			time.Sleep(minIdle / 20)
		}
	}
	c := &conn{Conn: accepted, listener: l}
	c.idleSince.Store(time.Now().UnixNano())
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open[c] = struct{}{}
	return c, nil
}

// idlestIfFull reports whether the limit is reached, and if so the connection to close: nil if none is idle for minIdle.
func (l *listener) idlestIfFull() (full bool, idlest *conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.open) < l.limits.connections {
		return false, nil
	}
	oldest := time.Now().Add(-minIdle).UnixNano()
	for c := range l.open {
		since := c.idleSince.Load()
		if since != busy && since < oldest {
			idlest, oldest = c, since
		}
	}
	return true, idlest
}

// conn is one caller's connection.
type conn struct {
	net.Conn
	listener *listener
	// idleSince is in Unix nanoseconds, or busy.
	idleSince atomic.Int64
	// headerLines counts what was read of the next request, until its headers are complete.
	headerLines atomic.Int64
	headersRead atomic.Bool
}

const busy = 0

type connKey struct{}

func withConn(ctx context.Context, c net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, c)
}

// markBusy keeps the request's connection from being closed to make room, until done is called.
func markBusy(ctx context.Context) (done func()) {
	c, ok := ctx.Value(connKey{}).(*conn)
	if !ok {
		return func() {}
	}
	c.idleSince.Store(busy)
	return func() { c.idleSince.Store(time.Now().UnixNano()) }
}

// trackState is the server's ConnState. A connection becomes active once a request's headers are read.
func trackState(nc net.Conn, state http.ConnState) {
	c := nc.(*conn)
	c.headerLines.Store(0)
	c.headersRead.Store(state == http.StateActive)
	c.idleSince.Store(time.Now().UnixNano())
}

func (c *conn) Read(p []byte) (int, error) {
	if c.headersRead.Load() {
		return c.Conn.Read(p)
	}
	// Check before the read, not after: the read that completes the headers may include lines of the body.
	if c.headerLines.Load() > maxHeaderLines {
		return 0, errTooManyHeaders
	}
	n, err := c.Conn.Read(p)
	c.headerLines.Add(int64(bytes.Count(p[:n], []byte{'\n'})))
	return n, err
}

// Write sets a deadline for each chunk, so it fails when a caller stops reading, but not because a response is long.
func (c *conn) Write(data []byte) (written int, err error) {
	for chunk := range slices.Chunk(data, writeChunkBytes) {
		_ = c.SetWriteDeadline(time.Now().Add(c.listener.limits.write)) // if it is closed, Write says so
		n, err := c.Conn.Write(chunk)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// CloseWrite lets net/http deliver an error response to a caller that is still sending.
func (c *conn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }

func (c *conn) Close() error {
	c.listener.mu.Lock()
	delete(c.listener.open, c)
	c.listener.mu.Unlock()
	return c.Conn.Close()
}
