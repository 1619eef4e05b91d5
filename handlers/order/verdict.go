package order

import (
	"time"
)

// Reason is one rule that fired, with the values that it read.
type Reason struct {
	Rule   string `json:"rule"`
	Points int64  `json:"points"`
	Action string `json:"action,omitempty"`
	Reason string `json:"reason"`
	Values Values `json:"values"`
}

// Reasons explains a verdict.
type Reasons []Reason

// Decision is what the rules made of an order.
type Decision struct {
	Verdict  Status  `json:"verdict"`
	Score    int64   `json:"score"`
	Reasons  Reasons `json:"reasons"`
	Features Values  `json:"features"`
}

// Scored is an order with its one verdict.
type Scored struct {
	Order
	Decision
	RulesVersion int64     `json:"rules_version"`
	ScoredAt     time.Time `json:"scored_at"`
}

// EventScored is the type of the event that announces a verdict.
const EventScored = "order.scored"

// Event is a record on the decided topic.
type Event struct {
	ID       string  `json:"event_id"`
	Type     string  `json:"type"`
	Sequence int64   `json:"sequence"`
	Order    *Scored `json:"order"`
}

// Announce returns the event for the verdict. It is the same however often it
// is made, so consumers can drop repeats by its id.
func (s *Scored) Announce() Event {
	const sequence = 1
	return Event{ID: EventID(s.ID, sequence), Type: EventScored, Sequence: sequence, Order: s}
}
