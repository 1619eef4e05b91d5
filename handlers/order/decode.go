package order

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

var (
	errNotObject = errors.New("must be a JSON object")
	errNotText   = errors.New("must be text")
	errNUL       = errors.New("must not contain a NUL character")
	errNotUTF8   = errors.New("must be valid UTF-8")
)

type decoder struct {
	jsontext.Decoder
	input bytes.Buffer
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

// EachMember calls visit for each member of one JSON object. Both arguments
// are valid only during the call.
func EachMember(data []byte, visit func(name []byte, value jsontext.Value)) error {
	d := decoders.Get().(*decoder)
	defer decoders.Put(d)
	d.input = *bytes.NewBuffer(data) // the decoder reads a Buffer in place
	// Bad UTF-8 is left to parseText, which knows the field's name.
	d.Reset(&d.input, jsontext.AllowInvalidUTF8(true))

	if start, err := d.ReadToken(); err != nil || start.Kind() != '{' {
		return errNotObject
	}
	name := make([]byte, 0, 32)
	for d.PeekKind() != '}' {
		quoted, err := d.ReadValue()
		if err != nil {
			return syntaxError(err)
		}
		if name, err = jsontext.AppendUnquote(name[:0], quoted); err != nil || bytes.IndexByte(name, 0) >= 0 {
			return errors.New("has a field name with a NUL character or invalid UTF-8")
		}
		value, err := d.ReadValue()
		if err != nil {
			return syntaxError(err)
		}
		visit(name, value)
	}
	if _, err := d.ReadToken(); err != nil {
		return syntaxError(err)
	}
	if _, err := d.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("has more text after the JSON object")
	}
	return nil
}

func syntaxError(err error) error {
	var syntax *jsontext.SyntacticError
	switch {
	case !errors.As(err, &syntax):
		return fmt.Errorf("is not valid JSON: %w", err)
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("has the field %q twice", syntax.JSONPointer.LastToken())
	default:
		return fmt.Errorf("is not valid JSON: %w at byte %d", syntax.Err, syntax.ByteOffset)
	}
}

// parseText reads a JSON string that PostgreSQL can store.
func parseText(raw jsontext.Value) (string, error) {
	if raw.Kind() != '"' {
		return "", errNotText
	}
	text, err := jsontext.AppendUnquote(make([]byte, 0, 128), raw)
	if err != nil {
		return "", errNotUTF8
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return "", errNUL
	}
	return string(text), nil
}

// parseField reads a text field, in which blank means not given.
func parseField(raw jsontext.Value) (string, error) {
	s, err := parseText(raw)
	if strings.TrimSpace(s) == "" {
		return "", err
	}
	return s, err
}
