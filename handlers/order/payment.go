package order

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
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
