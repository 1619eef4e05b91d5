// Package order defines an order, its verdict and the events about it, and validates orders however they arrive.
// The table in fields.go declares an order's fields and entities for the rest of Sluice.
package order

import (
	"crypto/sha256"
	"encoding/binary"
	"time"
)

// Limits on what a caller may send.
const (
	MaxBytes    = 64 << 10
	MaxIDLength = 128
	MaxQuantity = 1_000_000_000
	MaxAhead    = 5 * time.Minute
)

// Status is the state of an order.
type Status string

// An order is placed until it has one of the three verdicts.
const (
	Placed    Status = "placed"
	Confirmed Status = "confirmed"
	Review    Status = "review"
	Declined  Status = "declined"
)

// Order is one payment attempt. Each field that a caller can send also has a row in the table in fields.go.
type Order struct {
	ID         string    `json:"id"`
	Customer   string    `json:"customer"`
	Product    string    `json:"product,omitempty"`
	Quantity   int64     `json:"quantity"`
	Price      Decimal   `json:"price"`
	Currency   string    `json:"currency"`
	Merchant   string    `json:"merchant,omitempty"`
	Card       string    `json:"card,omitempty"`
	Email      string    `json:"email,omitempty"`
	IP         string    `json:"ip,omitempty"`
	Device     string    `json:"device,omitempty"`
	Country    string    `json:"country,omitempty"`
	Attributes Values    `json:"attributes,omitempty"`
	History    bool      `json:"history,omitempty"`
	CreatedAt  time.Time `json:"created_at"`
	// ArrivedAt is when Kafka took the order. It is zero until the order is read from there.
	ArrivedAt time.Time `json:"arrived_at,omitzero" required:"false"`
	Status    Status    `json:"status"`

	// TimeGiven is false when Sluice filled CreatedAt in. A retry is then filled
	// in with another time, and is still the same order.
	TimeGiven bool `json:"-"`
	// SentHash is the hash of the order as it was sent, if a card number in it has been replaced since.
	SentHash *Hash `json:"-"`
	// KeepsSentHash has the order stored under SentHash. It is set if the number may be a processor's numeric token, which a
	// process without the card key accepts as it is. That process can then still recognise a repeat of the order.
	KeepsSentHash bool `json:"-"`
}

// Amount is price × quantity, in the order's own currency.
func (o *Order) Amount() Decimal {
	return Decimal{o.Price.Mul64(uint64(o.Quantity))}
}

// SecondsLate is how long after its own date a live order arrived.
func (o *Order) SecondsLate() Value {
	if o.History || o.ArrivedAt.IsZero() {
		return Value{}
	}
	return NumberValue(Int(max(0, o.ArrivedAt.UnixMilli()-o.CreatedAt.UnixMilli()) / 1000))
}

// Hash tells apart two orders that share an id.
type Hash [16]byte

// Hash covers all that the caller sent except the id and the time. Hashes are
// stored, so what goes into one can never change.
func (o *Order) Hash() Hash {
	b := make([]byte, 0, 512)
	for _, f := range TextFields {
		if f.hash == hashedByPosition {
			b = append(append(b, f.Get(o)...), 0) // text never holds a NUL
		}
	}
	b = binary.BigEndian.AppendUint64(b, uint64(o.Quantity))
	b = append(o.Price.AppendJSON(b), 0)
	b = o.Attributes.AppendJSON(b)
	if o.History {
		b = append(b, 'h')
	}
	for _, f := range TextFields {
		if f.hash == hashedIfSet && f.Get(o) != "" {
			b = append(append(b, 0), f.Name...)
			b = append(append(b, 0), f.Get(o)...)
		}
	}
	sum := sha256.Sum256(b)
	return Hash(sum[:len(Hash{})])
}

// Hashed is an order with its hash, worked out once.
type Hashed struct {
	*Order
	Hash Hash
}

// Hashed pairs the order with the hash that it is stored under.
func (o *Order) Hashed() Hashed {
	if o.KeepsSentHash {
		return Hashed{o, *o.SentHash}
	}
	return Hashed{o, o.Hash()}
}

// Repeats reports whether this is the order first seen under its id, sent again.
func (h Hashed) Repeats(first Hash, firstCreatedAt time.Time) bool {
	same := first == h.Hash || h.SentHash != nil && (first == *h.SentHash || first == h.Order.Hash())
	return same && (!h.TimeGiven || h.CreatedAt.Equal(firstCreatedAt))
}
