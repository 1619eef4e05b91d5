package api

import (
	"io"
	"net/http"
	"time"
)

const (
	// smallBodyBytes must arrive within the server's own read timeout.
	smallBodyBytes = 64 << 10
	// leastBytesPerSecond is what a larger body must keep up.
	leastBytesPerSecond = 16 << 10
)

// paced returns the request's body. A large one gets the time that it needs, as long as it keeps coming.
func (s *Server) paced(w http.ResponseWriter, req *http.Request) io.ReadCloser {
	if 0 <= req.ContentLength && req.ContentLength <= smallBodyBytes {
		return req.Body
	}
	deadline := time.Now().Add(s.limits.read)
	return &upload{ReadCloser: req.Body, maxPause: s.limits.read, control: http.NewResponseController(w), deadline: deadline}
}

// upload is a body whose every byte buys time for the next.
type upload struct {
	io.ReadCloser
	maxPause time.Duration
	control  *http.ResponseController
	deadline time.Time
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.ReadCloser.Read(p)
	if err != nil {
		return n, err // at the end net/http has lifted the deadline, and a new one would cancel the handler
	}
	u.deadline = u.deadline.Add(time.Duration(n) * time.Second / leastBytesPerSecond)
	if latest := time.Now().Add(u.maxPause); u.deadline.After(latest) {
		u.deadline = latest
	}
	return n, u.control.SetReadDeadline(u.deadline)
}
