package order

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/bojanz/currency"
)

// MaxAmount is the first amount that is too large, in major units.
var MaxAmount = Int(1_000_000_000_000)

// filledInBytes is room for the fields that the API adds to a full-size order.
const filledInBytes = 512

// maxGrowth bounds how many times longer an order's record can be than the JSON that was sent, filled-in fields aside.
const maxGrowth = 16

// Validator turns JSON into valid orders.
type Validator struct {
	// Currency is used for an order that names none.
	Currency string
	// Cards fingerprints card numbers. Without it they are refused, unless they may be tokens.
	Cards CardKey
	// KeepTokens leaves as they are the numbers that may be tokens, as a process without a key does.
	KeepTokens bool
	// Record is set for a Kafka record, whose unknown fields are ignored.
	Record bool
}

// Parse validates one order. The error is ErrTooLarge, or an Invalid that names every bad field.
// A missing id is left empty; a missing time becomes now.
func (v Validator) Parse(data []byte, now time.Time) (*Order, error) {
	limit := MaxBytes
	if v.Record {
		limit += filledInBytes
	}
	if len(data) > limit {
		return nil, ErrTooLarge
	}
	p := parser{Validator: v, order: &Order{Quantity: 1, Status: Placed, CreatedAt: now.UTC().Truncate(time.Microsecond)}}
	if err := eachMember(string(data), true, p.member); err != nil {
		return nil, Invalid{{Message: "the order " + MaskNumbers(err.Error())}}
	}
	p.checkOrder(now)
	// Fingerprints, and exponents in attributes, are longer than what was sent. The record must still fit.
	grown := p.protectCards() || len(p.order.Attributes) > 0
	if grown && len(data) > MaxBytes/maxGrowth && len(p.order.AppendJSON(nil)) > MaxBytes+filledInBytes-len(NewID()) {
		return nil, ErrTooLarge
	}
	if len(p.problems) > 0 {
		return nil, p.problems
	}
	return p.order, nil
}

type parser struct {
	Validator
	order *Order
	// seen has a bit for each row of the table of fields. It is cheaper than the decoder's own check for repeats.
	seen       uint64
	priceGiven bool
	problems   Invalid
}

func (p *parser) member(name string, raw Raw) {
	i := fieldIndex(name)
	switch {
	case i < 0 && p.Record:
	case i < 0:
		p.problems.add(name, "is not a field of an order; put your own data in attributes")
	case p.seen&(1<<i) != 0:
		p.problems.add(name, "is given twice")
	case raw != "null":
		p.seen |= 1 << i
		p.priceGiven = p.priceGiven || name == "price"
		if err := fields[i].parseInto(p.order, raw); err != nil {
			p.problems.addError(name, err)
		}
	}
}

// checkOrder makes the checks that need all fields to be read first.
func (p *parser) checkOrder(now time.Time) {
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
