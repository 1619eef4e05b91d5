package app

import (
	"context"

	"github.com/jmoiron/sqlx"

	"sluice/app/internal/registry"
	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/middleware/health"
)

// Handler handles the records of one Kafka topic, each decoded as a T: by default, from JSON. Records with
// the same Kafka key come in order, and all others side by side. It needs a Name, a Topic and one of:
//
//	Handle      func(context.Context, T) error      // one value at a time
//	HandleBatch func(context.Context, []T) error    // the values that are waiting, oldest first
//	HandleTx    func(context.Context, *Tx, T) error // one value, in a transaction that takes effect once
//
// Handle and HandleBatch may see a value again after a crash or a rewind.
//
// After an error or a panic a value is tried again, and after five failures it becomes
// a dead letter. [Permanent] and [Outage] change that, and [BatchError] names the values
// of a batch that failed. For the optional fields, see [consumer.Handler].
type Handler[T any] = consumer.Handler[T]

// Register adds a handler. Call it before [App.Run], which reports what is wrong with the handler. It panics after that.
func Register[T any](a *App, h Handler[T]) { registry.Add(a.server().Registry(), h) }

// BatchError is how HandleBatch says that only some values failed: a map from the index of each to its error.
// The other values are done. Each that failed is tried again alone, unless its error is [Permanent].
// Its method OrNil returns nil if the map is empty.
type BatchError = consumer.BatchError

// Permanent marks an error that trying again cannot fix. The value becomes a dead letter at once.
func Permanent(err error) error { return fault.Permanent(err) }

// Outage marks an error as that of a server, which it names. The value waits
// for as long as it takes, and never becomes a dead letter.
func Outage(server string, err error) error { return fault.Outage(server, err) }

// Emit publishes an event to one of the handler's Emits: bytes as they are, and any other value as JSON.
// It needs the context that the handler was called with.
//
// In Handle it returns once Kafka has the event. In HandleBatch the events are sent together once
// the call has returned nil or a [BatchError]. In HandleTx they are sent if and only if the transaction commits.
func Emit(ctx context.Context, topic, key string, value any) error {
	return consumer.Emit(ctx, topic, key, value)
}

// Record is what a handler's Decode gets: a Kafka record's Key, Payload and Headers, and its Topic, Partition, Offset and Timestamp.
type Record = consumer.Record

// Key is what a handler's Key returns. Of the values with one Key, only the first needs handling.
type Key = consumer.Key

// KeyOf makes a [Key] from the text that identifies a value.
func KeyOf(identity string) Key { return consumer.KeyOf([]byte(identity)) }

// Tx is a transaction in Sluice's PostgreSQL database.
type Tx = sqlx.Tx

// Chore is a handler's background work: Do is called again after each Pause.
// One that keeps failing, or hangs, is listed under its Name as stuck.
type Chore = consumer.Chore

// Report is for a [Chore] that loops by itself. It tells how one round ended, so that
// the chore is listed as stuck while its rounds fail, and not for running long.
func Report(ctx context.Context, err error) { health.Report(ctx, err) }
