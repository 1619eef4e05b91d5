package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

var (
	errNotObject = errors.New("the row is not a JSON object")
	errBadJSON   = errors.New("the row is not valid JSON")
	errKeyTwice  = errors.New("the row has the same key twice")
)

// objects turns JSON objects into rows. A nested key is the column "outer.inner".
type objects struct {
	table   *Table
	want    Want
	columns map[string]int
	kept    []bool
	decoder jsontext.Decoder
	packed  []byte
}

func newObjects(t *Table, want Want) *objects {
	t.JSON = true
	return &objects{table: t, want: want, columns: map[string]int{}}
}

func (t *Table) readJSONLines(ls *lines, want Want) error {
	o := newObjects(t, want)
	for l, ok := ls.peek(0); ok; l, ok = ls.peek(0) {
		ls.skip(1)
		if text := strings.Trim(l.text, " \t,\ufeff"); text != "" {
			if err := o.add(l, []byte(text)); err != nil {
				return err
			}
		}
	}
	if err := ls.finish(t); err != nil {
		return err
	}
	return o.finish()
}

// readJSONStream reads an array, or objects that each take several lines.
func (t *Table) readJSONStream(r io.Reader, array bool, want Want) error {
	o := newObjects(t, want)
	// What spoils only one row is left for add to find.
	stream := jsontext.NewDecoder(r, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	for n := 1; ; {
		var err error
		if kind := stream.PeekKind(); array && (kind == '[' && stream.StackDepth() == 0 || kind == ']') {
			_, err = stream.ReadToken()
		} else {
			var value jsontext.Value
			value, err = stream.ReadValue()
			if err == nil {
				err = o.add(line{number: n, ended: true}, value)
				n++
			}
		}
		var syntax *jsontext.SyntacticError
		switch {
		case errors.Is(err, io.ErrUnexpectedEOF):
			t.refuse(n, errFileCut)
			return o.finish()
		case errors.Is(err, io.EOF):
			return o.finish()
		case errors.As(err, &syntax):
			return fmt.Errorf("is not valid JSON at byte %d, near row %d: %w", syntax.ByteOffset, n, syntax.Err)
		case err != nil:
			return err
		}
	}
}

func (o *objects) finish() error {
	if o.table.Len() == 0 {
		return nil // no row, so no columns to miss
	}
	return o.want.check(o.table.Columns)
}

func (o *objects) add(l line, data []byte) error {
	if cause := o.pack(data, l.ended); cause != nil {
		o.table.refuse(l.number, cause)
		return nil
	}
	_, err := o.table.add(l.number, o.packed)
	return err
}

// pack fills o.packed, or says why the row cannot be read.
func (o *objects) pack(data []byte, ended bool) error {
	if data[0] != '{' {
		return errNotObject
	}
	o.packed = o.packed[:0]
	o.decoder.Reset(bytes.NewBuffer(data))
	switch err := o.flatten(""); {
	case errors.Is(err, io.ErrUnexpectedEOF) && !ended:
		return errRowCut
	case !utf8.Valid(data):
		return errNotUTF8
	case errors.Is(err, jsontext.ErrDuplicateName):
		return errKeyTwice
	case err != nil || o.decoder.InputOffset() < int64(len(data)):
		return errBadJSON
	}
	return nil
}

func (o *objects) flatten(prefix string) error {
	if _, err := o.decoder.ReadToken(); err != nil {
		return err
	}
	for o.decoder.PeekKind() != '}' {
		key, err := o.decoder.ReadToken()
		if err != nil {
			return err
		}
		name := prefix + strings.TrimSpace(key.String())
		if o.decoder.PeekKind() == '{' {
			err = o.flatten(name + ".")
		} else {
			err = o.member(name)
		}
		if err != nil {
			return err
		}
	}
	_, err := o.decoder.ReadToken()
	return err
}

func (o *objects) member(name string) error {
	column, known := o.columns[name]
	if !known {
		column = len(o.kept)
		o.columns[name] = column
		o.kept = append(o.kept, o.want.keeps(name))
		o.table.Columns = append(o.table.Columns, name)
	}
	value, err := o.decoder.ReadValue()
	if err != nil || !o.kept[column] {
		return err
	}
	var c cell
	switch value.Kind() {
	case '"':
		var text []byte
		text, err = jsontext.AppendUnquote(nil, value)
		c = cell{string(bytes.TrimSpace(text)), jsonString}
	case '0':
		c = cell{string(value), jsonNumber}
	case 't', 'f':
		c = cell{string(value), jsonBool}
	case '[':
		c = cell{"[]", jsonList}
	}
	o.packed = appendCell(o.packed, column, c)
	return err
}
