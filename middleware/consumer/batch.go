package consumer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"sluice/middleware/tracing"
)

// The most values that HandleBatch gets in one call: by default, and whatever MaxBatch asks for.
const (
	DefaultMaxBatch = 1024
	LargestBatch    = 2048
)

// BatchError is how HandleBatch says that only some values failed. It has their
// errors by index. All other values are done, and each that failed is tried again alone.
type BatchError map[int]error

func (e BatchError) Error() string {
	if len(e) == 0 {
		return "no value of the batch failed"
	}
	first := slices.Min(slices.Collect(maps.Keys(e)))
	return fmt.Sprintf("%d of the batch's values failed, the first with: %v", len(e), e[first])
}

// ErrPostponed, in a BatchError, says that nothing is wrong with a value but that it would hold up
// the others. Such values come again at once and together, in a batch without new records.
// A handler must not postpone all of its values: that batch is halved, and a single value counts as failed.
var ErrPostponed = errors.New("the record is postponed to a later batch")

// OrNil returns nil if no value has failed.
func (e BatchError) OrNil() error {
	if len(e) == 0 {
		return nil
	}
	return e
}

type batchKey struct{}

// WithBatch returns the context of a call to HandleBatch with the values of these records.
func WithBatch(ctx context.Context, batch []*Delivery) context.Context {
	return context.WithValue(ctx, batchKey{}, batch)
}

// ValueContext returns ctx within the trace of the batch's value at index i. With tracing off, that is ctx.
func ValueContext(ctx context.Context, i int) context.Context {
	if !tracing.Enabled() {
		return ctx
	}
	batch, _ := ctx.Value(batchKey{}).([]*Delivery)
	if i >= len(batch) {
		return ctx
	}
	return batch[i].Span.Context(ctx)
}
