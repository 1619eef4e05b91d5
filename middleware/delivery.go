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
	value    any // as decoded, once that has succeeded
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

// Deliver is how a transport hands a message to the middleware. Work on the
// message stops when ctx ends.
func Deliver(ctx context.Context, msg *message.Message, origin Origin, key []byte) {
	msg.SetContext(&delivery{Context: ctx, Record: Record{Origin: origin, Key: key, Payload: msg.Payload, Headers: msg.Metadata}})
}

func deliveryOf(msg *message.Message) *delivery {
	return msg.Context().Value(deliveryKey{}).(*delivery)
}

// RecordOf returns the record behind a delivered message.
func RecordOf(msg *message.Message) Record { return deliveryOf(msg).Record }
