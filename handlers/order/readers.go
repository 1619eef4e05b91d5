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

type reader struct {
	name string
	read func(*parser, Raw) error
}

const fieldCount = 15

var readers = [fieldCount]reader{
	{"id", (*parser).id},
	{"customer", textReader(func(o *Order) *string { return &o.Customer })},
	{"product", textReader(func(o *Order) *string { return &o.Product })},
	{"merchant", textReader(func(o *Order) *string { return &o.Merchant })},
	{"email", textReader(func(o *Order) *string { return &o.Email })},
	{"device", textReader(func(o *Order) *string { return &o.Device })},
	{"country", textReader(func(o *Order) *string { return &o.Country })},
	{"currency", textReader(func(o *Order) *string { return &o.Currency })},
	{"quantity", (*parser).quantity},
	{"price", (*parser).price},
	{"card", textReader(func(o *Order) *string { return &o.Card })},
	{"ip", (*parser).ip},
	{"attributes", (*parser).attributes},
	{"history", (*parser).history},
	{"created_at", (*parser).createdAt},
}

var readerNames = func() (names []string) {
	for _, r := range readers {
		names = append(names, r.name)
	}
	return names
}()

func textReader(field func(*Order) *string) func(*parser, Raw) error {
	return func(p *parser, raw Raw) (err error) {
		*field(p.order), err = raw.field()
		return err
	}
}

func (p *parser) id(raw Raw) (err error) {
	p.order.ID, err = raw.field()
	if err != nil || p.order.ID == "" {
		return err
	}
	return CheckID(p.order.ID)
}

func (p *parser) quantity(raw Raw) error {
	d, err := ParseDecimal(string(raw))
	n, overflow := d.Int64()
	if err != nil || overflow != nil || n < 1 || n > MaxQuantity || !d.Equal(Int(n).Decimal) {
		return fmt.Errorf("must be a whole number from 1 to %d", MaxQuantity)
	}
	p.order.Quantity = n
	return nil
}

func (p *parser) price(raw Raw) error {
	p.priceGiven = true
	price, err := ParseDecimal(strings.Trim(string(raw), `"`))
	if err != nil {
		return err
	}
	if price.IsNeg() {
		return errors.New("must be zero or more")
	}
	p.order.Price = price
	return nil
}

func (p *parser) ip(raw Raw) error {
	ip, err := raw.field()
	if err != nil || ip == "" {
		return err
	}
	p.order.IP = strings.TrimSpace(ip)
	if _, err := netip.ParseAddr(p.order.IP); err != nil {
		return errors.New("must be one IPv4 or IPv6 address, without a port")
	}
	return nil
}

func (p *parser) attributes(raw Raw) error {
	err := EachMember(string(raw), func(name string, raw Raw) {
		switch v, err := raw.Value(); {
		case err != nil:
			p.problems.add("attributes."+name, err.Error())
		case v.Kind != Absent:
			p.order.Attributes = append(p.order.Attributes, Named{name, v})
		}
	})
	// Sorted, so that the order of members does not change the hash.
	slices.SortFunc(p.order.Attributes, func(a, b Named) int { return cmp.Compare(a.Name, b.Name) })
	if err != nil {
		return errors.New(MaskNumbers(err.Error())) // it may quote a name
	}
	return nil
}

func (p *parser) history(raw Raw) error {
	if raw != "true" && raw != "false" {
		return errors.New("must be true or false")
	}
	p.order.History = raw == "true"
	return nil
}

func (p *parser) createdAt(raw Raw) error {
	text, err := raw.Text()
	t, parseErr := time.Parse(time.RFC3339Nano, strings.ToUpper(text))
	if err != nil || parseErr != nil || t.UTC().Year() < 1 {
		return errors.New("must be an RFC 3339 time with a zone, such as 2026-03-01T12:00:00Z")
	}
	p.order.CreatedAt, p.order.TimeGiven = t.UTC().Truncate(time.Microsecond), true
	return nil
}
