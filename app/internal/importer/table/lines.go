package table

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
)

const maxLineBytes = 16 << 20

type line struct {
	number int
	text   string
	// ended is false for a last line without a line end.
	ended bool
}

// lines reads LF, CRLF and CR lines, and can look ahead.
type lines struct {
	scanner *bufio.Scanner
	ahead   []line
	count   int
}

func newLines(r io.Reader) *lines {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(make([]byte, sniffBytes), maxLineBytes)
	scanner.Split(scanLine)
	return &lines{scanner: scanner}
}

// scanLine keeps the line end, whose absence is the sign of a cut file.
func scanLine(data []byte, atEOF bool) (int, []byte, error) {
	end := bytes.IndexAny(data, "\r\n") + 1
	switch {
	case len(data) == 0, !atEOF && (end == 0 || end == len(data) && data[end-1] == '\r'):
		return 0, nil, nil
	case end == 0:
		end = len(data)
	case bytes.HasPrefix(data[end-1:], []byte("\r\n")):
		end++
	}
	return end, data[:end], nil
}

// peek returns the line that is n after the next.
func (ls *lines) peek(n int) (line, bool) {
	for len(ls.ahead) <= n {
		if !ls.scanner.Scan() {
			return line{}, false
		}
		whole := ls.scanner.Text()
		text := strings.TrimRight(whole, "\r\n")
		ended := len(text) < len(whole)
		if !ended && ls.scanner.Err() != nil {
			return line{}, false // half a line; finish reports it
		}
		ls.count++
		ls.ahead = append(ls.ahead, line{ls.count, text, ended})
	}
	return ls.ahead[n], true
}

func (ls *lines) skip(n int) { ls.ahead = ls.ahead[:copy(ls.ahead, ls.ahead[n:])] }

// err says why the lines stopped early.
func (ls *lines) err() error {
	switch err := ls.scanner.Err(); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errFileCut
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("line %d is longer than 16 MiB", ls.count+1)
	default:
		return err
	}
}

// finish keeps the whole rows of a cut archive, and reports the rest.
func (ls *lines) finish(t *Table) error {
	err := ls.err()
	if errors.Is(err, errFileCut) {
		t.refuse(ls.count+1, err)
		return nil
	}
	return err
}
