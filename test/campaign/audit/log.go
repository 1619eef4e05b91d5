// Package audit judges a fault campaign. It compares the client's log with what
// PostgreSQL and Kafka hold, and imports nothing of the product, so the two
// cannot share a mistake.
package audit

import (
	"slices"
	"time"
)

// Rules are what Sluice must run. The windows outlast any campaign.
const Rules = `
currency: USD
features:
  ip_orders: {by: ip, window: 1d, agg: count}
  customer_orders: {by: customer, window: 1d, agg: count}
  customer_spent: {by: customer, window: 1d, agg: sum, of: amount}
  customer_frauds: {by: customer, window: 1d, agg: frauds}
rules:
  - {name: large, when: amount > 90, points: 60, reason: A large order}
  - {name: busy, when: ip_orders > 50 and amount > 95, points: 60, reason: A large order from a busy address}
  - {name: round, when: amount == 100, action: review, reason: A round amount}
thresholds: {review: 50, decline: 100}
`

// Log is all that the client sent and was told.
type Log struct {
	Orders []*Order
	Poison []*Poison
	// These are in the order in which they were acknowledged.
	Labels      []Label
	Outcomes    []Outcome
	ListChanges []*ListChange
}

// Order is one order, however often it was sent.
type Order struct {
	// Product is unique to the order, and finds its rows under any id.
	Product, Customer, IP string
	Price                 int64
	// Probe marks an order sent after all others were stored.
	Probe  bool
	SentAt time.Time // just before the first attempt
	// Replies are those that accepted it. With none, it may or may not have arrived.
	Replies []Reply
	// Refusal is a reply that no valid order should get.
	Refusal string
}

// Reply accepts an order. It has a verdict if the client waited long enough.
type Reply struct {
	ID      string
	Verdict *Verdict
}

// Poison is a record that must become a dead letter.
type Poison struct {
	Letter
	// Customer is set if the record is an order, which is counted until it fails.
	Customer string
}

// Verdict is what every copy of a decision must agree on.
type Verdict struct {
	Verdict  string    `json:"verdict"`
	Score    int64     `json:"score"`
	Reasons  []Reason  `json:"reasons"`
	Features Features  `json:"features"`
	ScoredAt time.Time `json:"scored_at"`
}

// Reason is a rule that fired.
type Reason struct {
	Rule   string `json:"rule"`
	Points int64  `json:"points"`
}

// Features are those of Rules.
type Features struct {
	IPOrders       int64 `json:"ip_orders"`
	CustomerOrders int64 `json:"customer_orders"`
	CustomerSpent  int64 `json:"customer_spent"`
	CustomerFrauds int64 `json:"customer_frauds"`
}

func (v Verdict) equal(w Verdict) bool {
	return v.Verdict == w.Verdict && v.Score == w.Score && slices.Equal(v.Reasons, w.Reasons) &&
		v.Features == w.Features && v.ScoredAt.Equal(w.ScoredAt)
}
