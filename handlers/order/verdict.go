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
	// Shadow has the shadow rules that fired. They had no effect.
	Shadow Reasons `json:"shadow,omitempty"`
}

// Unchecked adds the reason why the order could not be checked in full, and sends it to review unless it is declined.
func (d *Decision) Unchecked(rule, reason string) {
	d.Reasons = append(d.Reasons, Reason{Rule: rule, Action: "review", Reason: reason})
	if d.Verdict == Confirmed {
		d.Verdict = Review
	}
}

// Scored is an order with its one verdict.
type Scored struct {
	Order
	Decision
	RulesVersion int64     `json:"rules_version"`
	ScoredAt     time.Time `json:"scored_at"`
	// Review is set once a person has decided. Status then follows it, and Verdict stays.
	Review *Reviewed `json:"review,omitempty"`
}

// Reviewed is a person's decision on an order that the rules sent to review.
type Reviewed struct {
	Decision string    `json:"decision" enum:"approve,decline"`
	By       string    `json:"by"`
	At       time.Time `json:"at"`
	Note     string    `json:"note,omitempty"`
}

// The types of the events on the decided topic.
const (
	EventScored   = "order.scored"
	EventReviewed = "order.reviewed"
)

// Event is a record on the decided or the payments topic.
type Event struct {
	ID       string  `json:"event_id"`
	Type     string  `json:"type"`
	Sequence int64   `json:"sequence"`
	Order    *Scored `json:"order"`
	// Payment is set only on the payments topic.
	Payment *Payment `json:"payment,omitempty"`
}

// Identity is the same for every repeat of the event.
func (e Event) Identity() string { return e.ID }

// Announce returns the event for the verdict. It is the same however often it
// is made, also after a review, so consumers can drop repeats by its id.
func (s *Scored) Announce() Event {
	if s.Review != nil {
		before := *s
		before.Status, before.Review = s.Verdict, nil
		s = &before
	}
	return s.event(EventScored, 1)
}

// AnnounceReview returns the event for the review.
func (s *Scored) AnnounceReview() Event { return s.event(EventReviewed, 2) }

func (s *Scored) event(kind string, sequence int64) Event {
	return Event{ID: EventID(s.ID, sequence), Type: kind, Sequence: sequence, Order: s}
}

// Status is what the decision makes of an order.
func (r Reviewed) Status() Status {
	if r.Decision == "approve" {
		return Confirmed
	}
	return Declined
}
