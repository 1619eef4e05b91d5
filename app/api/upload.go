package api

import (
	"io"
	"net/http"
	"time"
)

const (
	// smallBodyBytes must arrive within the server's own read timeout.
	smallBodyBytes = 64 << 10
	// minBytesPerSecond is the slowest that a larger body may arrive.
	minBytesPerSecond = 16 << 10
)

// withUploadDeadline returns the request's body. For a large one, the read deadline moves on as data arrives.
func (s *Server) withUploadDeadline(w http.ResponseWriter, req *http.Request) io.ReadCloser {
	if 0 <= req.ContentLength && req.ContentLength <= smallBodyBytes {
		return req.Body
	}
	deadline := time.Now().Add(s.limits.read)
	return &upload{ReadCloser: req.Body, maxPause: s.limits.read, control: http.NewResponseController(w), deadline: deadline}
}

// upload is a request body that extends its read deadline with each read.
type upload struct {
	io.ReadCloser
	maxPause time.Duration
	control  *http.ResponseController
	deadline time.Time
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.ReadCloser.Read(p)
	if err != nil {
		return n, err // at EOF net/http has cleared the deadline, and a new one would cancel the handler
	}
	u.deadline = u.deadline.Add(time.Duration(n) * time.Second / minBytesPerSecond)
	latest := time.Now().Add(u.maxPause)
	if u.deadline.After(latest) {
		u.deadline = latest
	}
	return n, u.control.SetReadDeadline(u.deadline)
}
