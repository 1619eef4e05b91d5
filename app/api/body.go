package api

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/go-json-experiment/json/jsontext"
)

// reserveFunc raises a body's reservation in bodyBudget to n bytes, or fails.
type reserveFunc func(n int64) error

// readBody reads up to limit bytes. It reserves a Content-Length before reading,
// and a body of unknown length as it arrives.
func readBody(req *http.Request, limit int64, reserve reserveFunc) ([]byte, error) {
	if err := reserve(min(req.ContentLength, limit)); err != nil {
		return nil, err
	}
	data, err := io.ReadAll(&reservingReader{Reader: io.LimitReader(req.Body, limit), reserve: reserve})
	if refusal, ok := errors.AsType[*Problem](err); ok {
		return nil, refusal
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, newProblem(http.StatusRequestTimeout, "the body came too slowly; nothing was accepted")
	}
	if err != nil {
		return nil, newProblem(http.StatusBadRequest, "the body could not be read: "+err.Error())
	}
	return data, nil
}

type reservingReader struct {
	io.Reader
	reserve  reserveFunc
	received int64
}

func (r *reservingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.received += int64(n)
	if refusal := r.reserve(r.received); refusal != nil {
		return 0, refusal
	}
	return n, err
}

// bufferBody reads a body into memory, and reserves what decoding it will take.
func bufferBody(req *http.Request, limit int64, reserve reserveFunc) error {
	if limit == 0 || req.ContentLength == 0 {
		return nil
	}
	tooLarge := newProblem(http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is larger than the limit of %d KiB", limit>>10))
	if req.ContentLength > limit {
		return tooLarge
	}
	data, err := readBody(req, limit+1, func(n int64) error { return reserve(n * decodedBodyCopies) })
	if err != nil {
		return err
	}
	if int64(len(data)) > limit {
		return tooLarge
	}
	tokens, err := countJSONTokens(data)
	if err != nil {
		return err
	}
	req.Body = io.NopCloser(bytes.NewReader(data))
	return reserve(tokens * bytesPerJSONToken)
}

// countJSONTokens counts a body's tokens, and refuses JSON that is too deep or has too many: huma builds a map for
// each object and an error for each mistake before it checks a list's length. Invalid JSON is left to the handler.
func countJSONTokens(data []byte) (tokens int64, err error) {
	// As lenient as huma's decoder, or it could stop counting where huma goes on decoding.
	d := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	for ; tokens <= maxJSONTokens; tokens++ {
		if _, err := d.ReadToken(); err != nil {
			return tokens, nil //nolint:nilerr // the end, or a mistake for the handler to name
		}
		if d.StackDepth() > maxJSONDepth {
			return 0, newProblem(http.StatusBadRequest, fmt.Sprintf("the body is nested more than %d levels deep", maxJSONDepth))
		}
	}
	return 0, newProblem(http.StatusRequestEntityTooLarge, "the body has too many JSON values; send at most 10,000 items at a time")
}

// ignoreBody closes the connection after the response, so that net/http does not first wait for an unread body.
func ignoreBody(w http.ResponseWriter, req *http.Request) {
	if req.ContentLength != 0 {
		w.Header().Set("Connection", "close")
	}
}
