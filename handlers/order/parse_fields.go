package order

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// parseInto reads the field's JSON value into the order. Blank text counts as not given.
func (f *FieldSpec) parseInto(o *Order, raw Raw) error {
	if f.text == nil {
		return f.parse(o, raw)
	}
	text, err := raw.Text()
	if err != nil || strings.TrimSpace(text) == "" {
		return err
	}
	if f.validate != nil {
		text, err = f.validate(text)
	}
	f.Set(o, text)
	return err
}

func validateID(id string) (string, error) { return id, CheckID(id) }

func validateIP(ip string) (string, error) {
	ip = strings.TrimSpace(ip)
	if _, err := netip.ParseAddr(ip); err != nil {
		return ip, errors.New("must be one IPv4 or IPv6 address, without a port")
	}
	return ip, nil
}

func parseQuantity(o *Order, raw Raw) error {
	d, err := ParseDecimal(string(raw))
	n, overflow := d.Int64()
	if err != nil || overflow != nil || n < 1 || n > MaxQuantity || !d.Equal(Int(n).Decimal) {
		return fmt.Errorf("must be a whole number from 1 to %d", MaxQuantity)
	}
	o.Quantity = n
	return nil
}

func parsePrice(o *Order, raw Raw) error {
	price, err := ParseDecimal(strings.Trim(string(raw), `"`))
	if err != nil {
		return err
	}
	if price.IsNeg() {
		return errors.New("must be zero or more")
	}
	o.Price = price
	return nil
}

// parseAttributes returns an Invalid, which names each bad attribute.
func parseAttributes(o *Order, raw Raw) error {
	var problems Invalid
	err := EachMember(string(raw), func(name string, raw Raw) {
		switch v, err := raw.Value(); {
		case err != nil:
			problems.add(attributePrefix+name, err.Error())
		case v.Kind != Absent:
			o.Attributes = append(o.Attributes, Named{name, v})
		}
	})
	// Sorted, so that the order of members does not change the hash.
	slices.SortFunc(o.Attributes, func(a, b Named) int { return cmp.Compare(a.Name, b.Name) })
	if err != nil {
		problems.add("attributes", MaskNumbers(err.Error())) // it may quote a name
	}
	if len(problems) > 0 {
		return problems
	}
	return nil
}

func parseHistory(o *Order, raw Raw) error {
	if raw != "true" && raw != "false" {
		return errors.New("must be true or false")
	}
	o.History = raw == "true"
	return nil
}

func parseCreatedAt(o *Order, raw Raw) error {
	text, err := raw.Text()
	t, parseErr := time.Parse(time.RFC3339Nano, strings.ToUpper(text))
	if err != nil || parseErr != nil || t.UTC().Year() < 1 {
		return errors.New("must be an RFC 3339 time with a zone, such as 2026-03-01T12:00:00Z")
	}
	o.CreatedAt, o.TimeGiven = t.UTC().Truncate(time.Microsecond), true
	return nil
}
