package order

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/bojanz/currency"
)

// MaxAmount is the first amount that is too large, in major units.
var MaxAmount = Int(1_000_000_000_000)

// filledInBytes is room for the fields that the API adds to a full-size order.
const filledInBytes = 512

// Intake turns JSON into valid orders.
type Intake struct {
	// Currency is used for an order that names none.
	Currency string
	// Cards fingerprints full card numbers. Without it they are refused.
	Cards CardKey
	// Record is set for a Kafka record, whose unknown fields are ignored.
	Record bool
}

// Parse validates one order. The error is ErrTooLarge, or an Invalid that names
// every bad field.
// A missing id is left empty; a missing time becomes now.
func (in Intake) Parse(data []byte, now time.Time) (*Order, error) {
	limit := MaxBytes
	if in.Record {
		limit += filledInBytes
	}
	if len(data) > limit {
		return nil, ErrTooLarge
	}
	p := parser{Intake: in, order: &Order{Quantity: 1, Status: Placed, CreatedAt: now.UTC().Truncate(time.Microsecond)}}
	if err := eachMember(string(data), true, p.member); err != nil {
		return nil, Invalid{{Message: "the order " + err.Error()}}
	}
	p.checkWhole(now)
	// Exponents in attributes grow when written out; the record must still fit.
	if len(p.order.Attributes) > 0 && len(p.order.AppendJSON(nil)) > MaxBytes+filledInBytes-len(NewID()) {
		return nil, ErrTooLarge
	}
	if len(p.problems) > 0 {
		return nil, p.problems
	}
	return p.order, nil
}

type parser struct {
	Intake
	order      *Order
	seen       [fieldCount]bool // cheaper than the decoder's own check for repeats
	priceGiven bool
	problems   Invalid
}

func (p *parser) member(name string, raw Raw) {
	i := slices.Index(readerNames, name)
	switch {
	case i < 0 && p.Record:
	case i < 0:
		p.problems.add(name, "is not a field of an order; put your own data in attributes")
	case p.seen[i]:
		p.problems.add(name, "is given twice")
	case raw != "null":
		p.seen[i] = true
		if err := readers[i].read(p, raw); err != nil {
			p.problems.add(name, err.Error())
		}
	}
}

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
	{"card", (*parser).card},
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
	if p.order.ID, err = raw.field(); err != nil || p.order.ID == "" {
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

func (p *parser) card(raw Raw) error {
	card, err := raw.field()
	if err == nil {
		p.order.Card, err = p.Cards.Protect(card)
	}
	return err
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
	return err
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

// checkWhole holds the checks that need more than one field.
func (p *parser) checkWhole(now time.Time) {
	o := p.order
	if o.Customer == "" && !p.problems.has("customer") {
		p.problems.add("customer", "is required")
	}
	if !p.priceGiven {
		p.problems.add("price", "is required")
	}
	if o.CreatedAt.After(now.Add(MaxAhead)) {
		p.problems.add("created_at", "is more than 5 minutes in the future")
	}
	if o.Amount().Cmp(MaxAmount.Decimal) >= 0 {
		p.problems.add("price", "times quantity must be below "+MaxAmount.String())
	}
	o.Currency = cmp.Or(strings.ToUpper(strings.TrimSpace(o.Currency)), p.Currency)
	switch decimals, known := currency.GetDigits(o.Currency); {
	case !known || o.Currency == "":
		p.problems.add("currency", "must be an ISO 4217 code such as USD")
	case !o.Price.Trunc(decimals).Equal(o.Price.Decimal):
		p.problems.add("price", fmt.Sprintf("must have at most %d decimals in %s", decimals, o.Currency))
	}
}
