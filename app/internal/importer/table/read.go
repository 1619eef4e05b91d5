package table

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Want says which columns to keep. It also finds the header below a title.
type Want struct {
	// Required columns must exist.
	Required []string
	// Optional, if not nil, picks further columns by name.
	Optional func(name string) bool
	// Header, if not nil, names the columns of a CSV file that has no header. A line may then be a # comment.
	Header []string
}

var (
	errEmpty    = errors.New("is empty")
	errNotUTF8  = errors.New("the row is not valid UTF-8; save the file as UTF-8")
	errFileCut  = errors.New("the file is cut short here, and the rest is missing; export or copy it again")
	errWorkbook = errors.New("is a ZIP archive or a workbook; unpack it, or save the sheet as CSV")
)

const sniffBytes = 64 << 10

var (
	// An object alone on its line is pretty-printed, so lines are not rows.
	startsJSONStream = regexp.MustCompile(`^\s*(\[\s*([{\]]|$)|\{[ \t]*[\r\n])`)
	startsJSONLines  = regexp.MustCompile(`^\s*((//|#|` + "```" + `).*\s+)*\{\s*["'}]`)
)

// ReadFile reads the named file, or standard input for "-".
func ReadFile(ctx context.Context, name string, want Want) (*Table, error) {
	if name == "-" {
		return Read(ctx, "standard input", os.Stdin, want)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return Read(ctx, name, file, want)
}

// Read reads CSV, JSON Lines or a JSON array, gzipped or not. The content
// decides which, never the name. A bad row is a Fault; an error means that the
// file as a whole cannot be trusted.
func Read(ctx context.Context, name string, r io.Reader, want Want) (*Table, error) {
	t := &Table{Name: name}
	if err := t.read(interruptible{ctx, r}, want); err != nil {
		return nil, fmt.Errorf("%s: %w", Printable(name), err)
	}
	t.seal()
	return t, nil
}

func (t *Table) read(r io.Reader, want Want) error {
	r, err := unzip(r)
	if err != nil {
		return err
	}
	// The transformer repeats a read error, so Peek can leave it for later.
	text := bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), sniffBytes)
	start, _ := text.Peek(sniffBytes)
	switch {
	case startsJSONStream.Match(start):
		return t.readJSONStream(text, bytes.TrimSpace(start)[0] == '[', want)
	case startsJSONLines.Match(start):
		return t.readJSONLines(newLines(text), want)
	default:
		return t.readCSV(newLines(text), want)
	}
}

func unzip(r io.Reader) (io.Reader, error) {
	raw := bufio.NewReaderSize(r, sniffBytes)
	switch magic, err := raw.Peek(4); {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case bytes.HasPrefix(magic, []byte("PK\x03\x04")):
		return nil, errWorkbook
	case !bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		return raw, nil
	}
	unzipped, err := gzip.NewReader(raw)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errFileCut
	}
	return unzipped, err
}

type interruptible struct {
	ctx context.Context
	io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
