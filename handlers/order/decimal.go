package order

import (
	"bytes"
	"errors"
	"strconv"
	"strings"

	"github.com/quagmt/udecimal"
)

// Decimal is an exact number of up to 19 decimals. In JSON it is read from a
// number or a string, and written as a number.
type Decimal struct{ udecimal.Decimal }

var errNotDecimal = errors.New("must be a decimal number such as 89.99, with at most 19 decimals")

// Int returns n as a Decimal.
func Int(n int64) Decimal { return Decimal{udecimal.MustFromInt64(n, 0)} }

// ParseDecimal reads a number in plain or exponent notation.
func ParseDecimal(s string) (Decimal, error) {
	digits, exponent := s, 0
	if at := strings.IndexAny(s, "eE"); at >= 0 {
		var err error
		exponent, err = strconv.Atoi(s[at+1:])
		if err != nil || exponent < -19 || exponent > 19 {
			return Decimal{}, errNotDecimal
		}
		digits = s[:at]
	}
	d, err := udecimal.Parse(digits)
	if err != nil || d.Prec()-exponent > 19 {
		return Decimal{}, errNotDecimal
	}
	if exponent < 0 {
		d = d.Mul(udecimal.MustFromInt64(1, uint8(-exponent)))
	}
	for range exponent {
		d = d.Mul64(10)
	}
	return Decimal{d}, nil
}

// AppendJSON appends the number without trailing zeros.
func (d Decimal) AppendJSON(b []byte) []byte {
	b, _ = d.AppendText(b) // never fails
	return b
}

// MarshalJSON implements json.Marshaler.
func (d Decimal) MarshalJSON() ([]byte, error) { return d.AppendJSON(nil), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (d *Decimal) UnmarshalJSON(data []byte) (err error) {
	*d, err = ParseDecimal(string(bytes.Trim(data, `"`)))
	return err
}
