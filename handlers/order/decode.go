package order

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

var (
	errNotObject = errors.New("must be a JSON object")
	errNotText   = errors.New("must be text")
	errNotFlat   = errors.New("must be text, a number, true or false")
	errNUL       = errors.New("must not contain a NUL character")
	errNotUTF8   = errors.New("must be valid UTF-8")
)

type decoder struct {
	jsontext.Decoder
	input bytes.Buffer
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

// EachMember calls visit for each member of one JSON object, with the value as
// it is spelled there.
func EachMember(data string, visit func(name string, value Raw)) error {
	return eachMember(data, false, visit)
}

func eachMember(data string, allowRepeats bool, visit func(name string, value Raw)) error {
	d := decoders.Get().(*decoder)
	defer decoders.Put(d)
	d.input.Reset()
	d.input.WriteString(data)
	// Bad UTF-8 is left to Raw.Text, whose caller knows the field's name.
	d.Reset(&d.input, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(allowRepeats))
	next := func() (Raw, error) {
		value, err := d.ReadValue()
		if err != nil {
			return "", syntaxError(err)
		}
		end := int(d.InputOffset())
		return Raw(data[end-len(value) : end]), nil
	}

	if start, err := d.ReadToken(); err != nil || start.Kind() != '{' {
		return errNotObject
	}
	for d.PeekKind() != '}' {
		quoted, err := next()
		if err != nil {
			return err
		}
		name, err := quoted.Text()
		if err != nil {
			return errors.New("has a field name with a NUL character or invalid UTF-8")
		}
		value, err := next()
		if err != nil {
			return err
		}
		visit(name, value)
	}
	if _, err := d.ReadToken(); err != nil {
		return syntaxError(err)
	}
	if len(strings.Trim(data[d.InputOffset():], " \t\r\n")) > 0 {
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

// Raw is one JSON value whose syntax has been checked.
type Raw string

// Text reads a string that PostgreSQL can store.
func (r Raw) Text() (string, error) {
	if r[0] != '"' {
		return "", errNotText
	}
	if text := string(r[1 : len(r)-1]); !strings.Contains(text, `\`) && utf8.ValidString(text) {
		return text, nil
	}
	text, err := jsontext.AppendUnquote(nil, r)
	if err != nil {
		return "", errNotUTF8
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return "", errNUL
	}
	return string(text), nil
}

// Value reads anything but an object or an array.
func (r Raw) Value() (Value, error) {
	switch r[0] {
	case 'n':
		return Value{}, nil
	case 't', 'f':
		return BoolValue(r[0] == 't'), nil
	case '"':
		s, err := r.Text()
		return Value{Kind: Text, Text: s}, err
	case '{', '[':
		return Value{}, errNotFlat
	default:
		d, err := ParseDecimal(string(r))
		return NumberValue(d), err
	}
}
