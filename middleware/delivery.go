package middleware

import (
	"context"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
)

// KeyMetadata names the metadata that a publisher writes as the record's key.
const KeyMetadata = "_key"

// NewMessage returns a message to publish under a key.
func NewMessage(ctx context.Context, key string, payload []byte) *message.Message {
	msg := &message.Message{Payload: payload, Metadata: message.Metadata{KeyMetadata: key}}
	msg.SetContext(ctx)
	traceMessage(ctx, msg)
	return msg
}

// Origin is where a message was first written. A replay keeps it.
type Origin struct {
	Topic     string
	Partition int32
	Offset    int64
	Timestamp time.Time
}

// Record is a message before it is decoded.
type Record struct {
	Origin
	Key     []byte
	Payload []byte
	Headers message.Metadata
	// Replay counts the times that the message came back from the dead letters.
	Replay int
}

// delivery is what the middleware know of one message. It is also the
// message's context, which saves an allocation on the hot path.
type delivery struct {
	context.Context
	Record
	turn     Turn
	failure  error // of an attempt that Watermill's Retry has yet to hear of
	value    any   // as decoded, once that has succeeded
	attempts int
	faults   int // attempts that failed while all servers were healthy
}

type deliveryKey struct{}

func (d *delivery) Value(key any) any {
	if key == (deliveryKey{}) {
		return d
	}
	return d.Context.Value(key)
}

// Turn is a message's place among those of its key.
type Turn interface {
	// Pass waits until the earlier ones are finished, and lets the next one begin.
	Pass() error
}

// Deliver is how a transport hands a message to the middleware. Work on the
// message stops when its context ends. The turn may be nil.
func Deliver(msg *message.Message, origin Origin, key []byte, turn Turn) {
	msg.SetContext(&delivery{Context: msg.Context(), turn: turn, Record: Record{Origin: origin, Key: key, Payload: msg.Payload, Headers: msg.Metadata}})
}

// PassTurn lets the next message of the same key begin before this one is
// finished. That one's own PassTurn then waits for this one to finish, so what
// a handler does before the call stays in order, and so does what it does after.
func PassTurn(ctx context.Context) error {
	if d, ok := ctx.Value(deliveryKey{}).(*delivery); ok && d.turn != nil {
		return d.turn.Pass()
	}
	return nil
}

func deliveryOf(msg *message.Message) *delivery {
	return msg.Context().Value(deliveryKey{}).(*delivery)
}

// RecordOf returns the record behind a delivered message.
func RecordOf(msg *message.Message) Record { return deliveryOf(msg).Record }
