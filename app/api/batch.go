package api

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
)

// item is one order of a request, not yet parsed.
type item struct {
	data []byte
	line int
	key  string
}

var (
	errBatchBytes  = newProblem(http.StatusRequestEntityTooLarge, "the batch is larger than the limit of 64 MiB; nothing was accepted")
	errBatchOrders = newProblem(http.StatusRequestEntityTooLarge, "the batch has more than the limit of 10,000 orders; nothing was accepted")
)

// readBatch splits a body of JSON Lines, or one JSON array, into its orders.
func readBatch(req *http.Request) (items []item, err error) {
	reserve := usageOf(req.Context()).reserve
	if req.ContentLength > MaxBatchBytes {
		return nil, errBatchBytes
	}
	data, err := readBody(req, MaxBatchBytes+1, reserve)
	if err != nil {
		return nil, err
	}
	if len(data) > MaxBatchBytes {
		return nil, errBatchBytes
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")) {
		items, err = splitArray(data)
	} else {
		items, err = splitLines(data)
	}
	if err != nil {
		return nil, err
	}
	if len(items) == 0 {
		return nil, newProblem(http.StatusBadRequest, "the batch has no orders; send JSON Lines or a JSON array")
	}
	return items, reserve(int64(len(items)) * bytesPerOrder)
}

func splitLines(data []byte) (items []item, err error) {
	number := 0
	for line := range bytes.Lines(data) {
		number++
		line = bytes.TrimSpace(line)
		if len(line) == 0 {
			continue
		}
		items = append(items, item{data: line, line: number})
		if len(items) > MaxBatchOrders {
			return nil, errBatchOrders
		}
	}
	return items, nil
}

func splitArray(data []byte) (items []item, err error) {
	// What is wrong within one order is left to that order's validation.
	d := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	for _, err = d.ReadToken(); err == nil && d.PeekKind() != ']'; {
		var value jsontext.Value
		value, err = d.ReadValue()
		if err != nil {
			break
		}
		end := int(d.InputOffset())
		items = append(items, item{data: data[end-len(value) : end], line: len(items) + 1})
		if len(items) > MaxBatchOrders {
			return nil, errBatchOrders
		}
	}
	if err == nil {
		_, _ = d.ReadToken() // the bracket that was just seen
		_, err = d.ReadToken()
		if errors.Is(err, io.EOF) {
			return items, nil
		}
	}
	return nil, newProblem(http.StatusBadRequest,
		fmt.Sprintf("the array is not valid JSON after %d orders, near byte %d; nothing was accepted", len(items), d.InputOffset()))
}
