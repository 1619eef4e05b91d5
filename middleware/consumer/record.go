package consumer

import (
	"context"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"sluice/middleware/tracing"
)

// Origin is where a record was first written. A replay keeps it.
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

// KeyMetadata names the metadata that a publisher writes as the record's key.
const KeyMetadata = "_key"

// SequenceHeader names the sequence that a record belongs to, if any. It takes the key's place in choosing the
// partition and in keeping order, so the records of a sequence are handled in turn whatever their keys.
const SequenceHeader = "sluice_sequence"

// NewMessage returns a message to publish under a key. Whoever handles it continues the trace of ctx.
func NewMessage(ctx context.Context, key string, payload []byte) *message.Message {
	msg := &message.Message{Payload: payload, Metadata: message.Metadata{KeyMetadata: key}}
	msg.SetContext(ctx)
	if parent := tracing.Parent(ctx); parent != "" {
		msg.Metadata[tracing.Header] = parent
	}
	return msg
}
