package api

import (
	"github.com/go-json-experiment/json/jsontext"

	"sluice/handlers/deadletter"
)

// Limits on one batch.
const (
	MaxBatchOrders = 10_000
	MaxBatchBytes  = 64 << 20
)

// DeadLetterRef says that an accepted order became a dead letter.
type DeadLetterRef = deadletter.Ref

// BatchReply answers POST /orders/batch.
type BatchReply struct {
	Accepted int           `json:"accepted"`
	Refused  int           `json:"refused"`
	Results  []BatchResult `json:"results" doc:"One for each order, in the order sent."`
}

// BatchResult is what POST /orders would have said of one order.
type BatchResult struct {
	Status     int            `json:"status" doc:"201 accepted (and scored, after a wait); 202 the wait ran out; 4xx refused; 503 resend."`
	Line       int            `json:"line" doc:"The order's line in JSON Lines, or its place in an array, from 1."`
	ID         string         `json:"id,omitempty"`
	Repeat     bool           `json:"repeat,omitempty" doc:"An order with this id and content had been sent before."`
	Order      jsontext.Value `json:"order,omitempty" doc:"Left out under Prefer: return=minimal."`
	Error      *Problem       `json:"error,omitempty"`
	DeadLetter *DeadLetterRef `json:"dead_letter,omitempty"`
}
