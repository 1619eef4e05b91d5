package consumer

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/ThreeDotsLabs/watermill/message"

	"sluice/middleware/tracing"
)

// Delivery is one record on its way through the middleware. It outlives the
// message that carries it: after a Nack, the unfinished ones come again in new messages.
type Delivery struct {
	Record
	// Done is set once the record is handled, skipped or a dead letter.
	Done bool
	// Err is a failure of this record alone, as opposed to one of its whole batch.
	Err error

	// Unwrapped is set once a replayed dead letter has been turned back into its first record.
	Unwrapped bool
	// Value is the decoded record, or nil. It is decoded once, so that a retry sees the same value.
	Value any
	// Attempts counts all attempts, and Faults those that failed while every server was up.
	Attempts, Faults int
	// Span covers all attempts.
	Span tracing.Span
}

// ErrSplit is why a batch is nacked when some of its records have failed. The subscriber then
// delivers each of those alone, or the batch in halves if no record is known to be at fault.
var ErrSplit = errors.New("the batch is split to find the records that fail")

type deliveriesKey struct{}

// NewBatchMessage returns the message in which a subscriber delivers records. Work on it stops when ctx ends.
// A message of one record has that record's payload and headers, as Watermill middleware expect.
func NewBatchMessage(ctx context.Context, batch []*Delivery) *message.Message {
	msg := message.NewMessage("", nil)
	if len(batch) == 1 {
		msg.Payload = batch[0].Payload
		maps.Copy(msg.Metadata, batch[0].Headers)
	}
	msg.SetContext(context.WithValue(ctx, deliveriesKey{}, batch))
	return msg
}

// Deliveries returns all the records that a message carries.
func Deliveries(msg *message.Message) []*Delivery {
	return msg.Context().Value(deliveriesKey{}).([]*Delivery)
}

// Pending returns the records of a message that are neither done nor failed.
func Pending(msg *message.Message) []*Delivery {
	all := Deliveries(msg)
	settled := func(d *Delivery) bool { return d.Done || d.Err != nil }
	if !slices.ContainsFunc(all, settled) {
		return all
	}
	return slices.DeleteFunc(slices.Clone(all), settled)
}
