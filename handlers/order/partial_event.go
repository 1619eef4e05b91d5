package order

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// PartialEvent is the part of an Event that payments, wallets and webhooks need.
// Skipping the reasons and features saves most of the work.
type PartialEvent struct {
	ID, Type string
	// At is when the verdict, the review or the payment came about.
	At      time.Time
	Order   PartialOrder
	Payment *Payment
	// JSON is the whole event, and OrderJSON its order.
	JSON, OrderJSON []byte
}

// PartialOrder is the part of a scored order that says what is owed.
type PartialOrder struct {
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
func (o PartialOrder) Amount() Decimal {
	return (&Order{Price: o.Price, Quantity: o.Quantity}).Amount()
}

func (o PartialOrder) complete() bool {
	return CheckID(o.ID) == nil && o.Customer != "" && o.Currency != "" && o.Quantity >= 1 && !o.Price.IsNeg()
}

// Identity is the same for every repeat of the event.
func (e *PartialEvent) Identity() string { return e.ID }

// Live reports whether the event is of a known type, and about an order that is not history.
func (e *PartialEvent) Live() bool { return !e.At.IsZero() && !e.Order.History }

type eventHead struct {
	ID   string `json:"event_id"`
	Type string `json:"type"`
}

// orderSpan decodes a PartialOrder, and notes where in the input it lay, so that an event is parsed only once.
type orderSpan struct {
	order      PartialOrder
	start, end int64
}

func (s *orderSpan) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	s.start = dec.InputOffset()
	err := json.UnmarshalDecode(dec, &s.order)
	s.end = dec.InputOffset()
	return err
}

func isKnownEvent(eventType string) bool {
	return eventType == EventScored || eventType == EventReviewed || eventType == EventPaid || eventType == EventRefused
}

// ReadPartialEvent reads an event. One of an unknown type is no error, whatever its order looks like, and is not Live.
func ReadPartialEvent(payload []byte) (*PartialEvent, error) {
	var raw struct {
		eventHead
		Order   orderSpan `json:"order"`
		Payment *Payment  `json:"payment"`
	}
	err := json.Unmarshal(payload, &raw)
	if err != nil { // the type may come after the part that failed
		if err := json.Unmarshal(payload, &raw.eventHead); err != nil {
			return nil, fmt.Errorf("not an event: %w", err)
		}
	}
	e := &PartialEvent{ID: raw.ID, Type: raw.Type, JSON: payload}
	if !isKnownEvent(raw.Type) {
		return e, nil
	}
	if err != nil {
		return nil, fmt.Errorf("the event cannot be read: %w", err)
	}
	e.Order = raw.Order.order
	e.OrderJSON = bytes.TrimLeft(payload[raw.Order.start:raw.Order.end:raw.Order.end], ": \t\r\n")
	switch o := e.Order; {
	case raw.Type == EventScored:
		e.At = o.ScoredAt
	case raw.Type == EventReviewed && o.Review != nil:
		e.At = o.Review.At
	case raw.Payment != nil && raw.Type == "payment."+string(raw.Payment.Status):
		e.At, e.Payment = raw.Payment.At, raw.Payment
	}
	if e.ID == "" || e.At.IsZero() || !e.Order.complete() {
		return nil, errors.New("the event lacks its event_id or its time, or its order lacks an id, customer, currency, quantity or price")
	}
	return e, nil
}
