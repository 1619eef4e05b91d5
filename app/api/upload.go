package api

import (
	"context"
	"io"
	"net/http"
	"time"
)

const (
	// smallBodyBytes must arrive within the server's own read timeout.
	smallBodyBytes = 64 << 10
	// leastBytesPerSecond is what a larger body must keep up.
	leastBytesPerSecond = 16 << 10
	// A body waits for one of a few turns before it grows past hugeBodyBytes, which bounds the memory of all together.
	hugeBodyBytes = 4 << 20
	hugeBodies    = 4
	// maxPageBodyBytes is for the console's forms. Each operation has a limit of its own.
	maxPageBodyBytes = 16 << 20
)

// paced gives a large body the time that it needs, as long as it keeps coming.
func (f *Front) paced(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if 0 <= req.ContentLength && req.ContentLength <= smallBodyBytes || isInternal(req.Context()) {
			next.ServeHTTP(w, req)
			return
		}
		u := &upload{ReadCloser: req.Body, front: f, ctx: req.Context(), control: http.NewResponseController(w), deadline: time.Now().Add(f.limits.read)}
		defer u.endTurn()
		inner := *req // net/http goes on looking at the original's Body
		inner.Body = u
		next.ServeHTTP(w, &inner)
	})
}

// upload is a body whose every byte buys time for the next.
type upload struct {
	io.ReadCloser
	front    *Front
	ctx      context.Context
	control  *http.ResponseController
	deadline time.Time
	received int
	hasTurn  bool
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.ReadCloser.Read(p)
	if err != nil {
		return n, err // at the end net/http has lifted the deadline, and a new one would cancel the handler
	}
	u.deadline = u.deadline.Add(time.Duration(n) * time.Second / leastBytesPerSecond)
	if u.received += n; u.received > hugeBodyBytes && !u.hasTurn {
		began := time.Now()
		if err := u.front.hugeBodies.Acquire(u.ctx, 1); err != nil {
			return n, err
		}
		u.hasTurn, u.deadline = true, u.deadline.Add(time.Since(began))
	}
	if latest := time.Now().Add(u.front.limits.read); u.deadline.After(latest) {
		u.deadline = latest
	}
	return n, u.control.SetReadDeadline(u.deadline)
}

func (u *upload) endTurn() {
	if u.hasTurn {
		u.front.hugeBodies.Release(1)
	}
}
