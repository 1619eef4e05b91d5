package windows

import (
	"context"
	"time"

	"sluice/handlers/order"
)

// History reads stored orders.
type History interface {
	// Span returns the times of the oldest and the newest order, if there is one.
	Span(ctx context.Context) (oldest, newest time.Time, found bool, err error)
	// Each visits at least the orders that the query asks for, each once.
	Each(ctx context.Context, q Query, visit func(Subject) error) error
	// Feedback returns the feedback on each order, stored or not.
	Feedback(ctx context.Context, ids []string) ([]Feedback, error)
}

// Query asks for the orders created in (From, To]. If By is set, it asks only
// for those that agree in these fields with one of Like.
type Query struct {
	From, To time.Time
	By       []order.Field
	Like     []order.Facts
	// Feedback asks for their labels and outcomes too.
	Feedback bool
}

// Feedback is an order's labels, and the processor's latest answer.
type Feedback struct {
	Labels []order.Label
	Result order.Result
	Code   string
}
