package order

import (
	"bytes"
	"errors"
	"strconv"
)

// Kind is the type of a Value.
type Kind uint8

// The zero Value is Absent.
const (
	Absent Kind = iota
	Number
	Text
	Bool
)

// Value is what a field, an attribute or a feature holds.
type Value struct {
	Number Decimal
	Text   string
	Bool   bool
	Kind   Kind
}

// NumberValue wraps a number.
func NumberValue(d Decimal) Value { return Value{Kind: Number, Number: d} }

// BoolValue wraps a truth value.
func BoolValue(b bool) Value { return Value{Kind: Bool, Bool: b} }

// TextValue wraps text. Empty text is absent, so blanks never form an entity.
func TextValue(s string) Value {
	if s == "" {
		return Value{}
	}
	return Value{Kind: Text, Text: s}
}

// String spells the value without quotes, and an absent one as "".
func (v Value) String() string {
	if v.Kind == Text || v.Kind == Absent {
		return v.Text
	}
	return string(v.AppendJSON(nil))
}

// AppendJSON appends the value, or null for an absent one.
func (v Value) AppendJSON(b []byte) []byte {
	switch v.Kind {
	case Number:
		return v.Number.AppendJSON(b)
	case Text:
		return appendString(b, v.Text)
	case Bool:
		return strconv.AppendBool(b, v.Bool)
	default:
		return append(b, "null"...)
	}
}

// Named is one member of Values.
type Named struct {
	Name  string
	Value Value
}

// Values is a flat JSON object that keeps the order of its members.
type Values []Named

// Get returns the named value, which is absent if there is none.
func (vs Values) Get(name string) Value {
	for i := range vs {
		if vs[i].Name == name {
			return vs[i].Value
		}
	}
	return Value{}
}

// AppendJSON appends the object.
func (vs Values) AppendJSON(b []byte) []byte {
	b = append(b, '{')
	for i := range vs {
		if i > 0 {
			b = append(b, ',')
		}
		b = vs[i].Value.AppendJSON(append(appendString(b, vs[i].Name), ':'))
	}
	return append(b, '}')
}

// MarshalJSON implements json.Marshaler.
func (vs Values) MarshalJSON() ([]byte, error) { return vs.AppendJSON(nil), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (vs *Values) UnmarshalJSON(data []byte) error {
	*vs = nil
	if bytes.Equal(data, []byte("null")) {
		return nil
	}
	var failed error
	err := EachMember(string(data), func(name string, raw Raw) {
		v, err := raw.Value()
		failed = errors.Join(failed, err)
		*vs = append(*vs, Named{name, v})
	})
	return errors.Join(err, failed)
}
