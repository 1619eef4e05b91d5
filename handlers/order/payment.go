package order

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The types of the events on the payments topic.
const (
	EventPaid    = "payment.completed"
	EventRefused = "payment.refused"
)

// paymentSequence follows a review's, whether or not the order had one.
const paymentSequence = 3

// PaymentStatus is where a charge stands.
type PaymentStatus string

// Only the last two are outcomes, which are announced and never change.
const (
	PaymentPending   PaymentStatus = "pending"
	PaymentHeld      PaymentStatus = "held"
	PaymentCompleted PaymentStatus = "completed"
	PaymentRefused   PaymentStatus = "refused"
)

// Payment is the one charge of a confirmed order.
type Payment struct {
	Status    PaymentStatus `json:"status" enum:"pending,held,completed,refused"`
	Provider  string        `json:"provider" doc:"wallet, http, or sandbox, which moves no money."`
	Amount    Decimal       `json:"amount"`
	Currency  string        `json:"currency"`
	Reference string        `json:"reference,omitempty" doc:"The provider's id for the charge."`
	Code      string        `json:"code,omitempty" doc:"Why it was refused or is held."`
	At        time.Time     `json:"at" doc:"When it got its status."`
}

// Settled reports whether the payment has its outcome.
func (p Payment) Settled() bool { return p.Status == PaymentCompleted || p.Status == PaymentRefused }

// Announce returns the event for an outcome. orderJSON is the order as its verdict or review gave it.
func (p Payment) Announce(orderID string, orderJSON []byte) ([]byte, error) {
	head, err := json.Marshal(struct {
		ID       string  `json:"event_id"`
		Type     string  `json:"type"`
		Sequence int64   `json:"sequence"`
		Payment  Payment `json:"payment"`
	}{EventID(orderID, paymentSequence), "payment." + string(p.Status), paymentSequence, p})
	if err != nil {
		return nil, err
	}
	return fmt.Appendf(nil, `%s,"order":%s}`, head[:len(head)-1], orderJSON), nil
}

// Notice is a partly decoded Event: what payments, wallets and webhooks need of it.
// Skipping the reasons and features saves most of the work.
type Notice struct {
	ID, Type string
	// At is when the verdict, the review or the payment came about.
	At      time.Time
	Order   Brief
	Payment *Payment
	// JSON is the whole event, and OrderJSON its order.
	JSON, OrderJSON []byte
}

// Brief is the part of a scored order that says what is owed.
type Brief struct {
	ID       string    `json:"id"`
	Customer string    `json:"customer"`
	Quantity int64     `json:"quantity"`
	Price    Decimal   `json:"price"`
	Currency string    `json:"currency"`
	History  bool      `json:"history"`
	Status   Status    `json:"status"`
	ScoredAt time.Time `json:"scored_at"`
	Review   *Reviewed `json:"review"`
}

// Amount is price × quantity.
func (b Brief) Amount() Decimal { return (&Order{Price: b.Price, Quantity: b.Quantity}).Amount() }

func (b Brief) complete() bool {
	return CheckID(b.ID) == nil && b.Customer != "" && b.Currency != "" && b.Quantity >= 1 && !b.Price.IsNeg()
}

// Identity is the same for every repeat of the event.
func (n *Notice) Identity() string { return n.ID }

// Live reports whether the event is of a known type, and about an order that is not history.
func (n *Notice) Live() bool { return !n.At.IsZero() && !n.Order.History }

type eventHead struct {
	ID   string `json:"event_id"`
	Type string `json:"type"`
}

// briefAt decodes a Brief, and notes where in the input it lay, so that an event is parsed only once.
type briefAt struct {
	brief      Brief
	start, end int64
}

func (b *briefAt) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	b.start = dec.InputOffset()
	err := json.UnmarshalDecode(dec, &b.brief)
	b.end = dec.InputOffset()
	return err
}

func isKnownEvent(eventType string) bool {
	return eventType == EventScored || eventType == EventReviewed || eventType == EventPaid || eventType == EventRefused
}

// ReadNotice reads an event. One of an unknown type is no error, whatever its order looks like, and is not Live.
func ReadNotice(payload []byte) (*Notice, error) {
	var e struct {
		eventHead
		Order   briefAt  `json:"order"`
		Payment *Payment `json:"payment"`
	}
	err := json.Unmarshal(payload, &e)
	if err != nil { // the type may come after the part that failed
		if err := json.Unmarshal(payload, &e.eventHead); err != nil {
			return nil, fmt.Errorf("not an event: %w", err)
		}
	}
	n := &Notice{ID: e.ID, Type: e.Type, JSON: payload}
	if !isKnownEvent(e.Type) {
		return n, nil
	}
	if err != nil {
		return nil, fmt.Errorf("the event cannot be read: %w", err)
	}
	n.Order = e.Order.brief
	n.OrderJSON = bytes.TrimLeft(payload[e.Order.start:e.Order.end:e.Order.end], ": \t\r\n")
	switch o := n.Order; {
	case e.Type == EventScored:
		n.At = o.ScoredAt
	case e.Type == EventReviewed && o.Review != nil:
		n.At = o.Review.At
	case e.Payment != nil && e.Type == "payment."+string(e.Payment.Status):
		n.At, n.Payment = e.Payment.At, e.Payment
	}
	if n.ID == "" || n.At.IsZero() || !n.Order.complete() {
		return nil, errors.New("the event lacks its event_id or its time, or its order lacks an id, customer, currency, quantity or price")
	}
	return n, nil
}
