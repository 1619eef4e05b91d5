package consumer

import (
	"fmt"

	"github.com/zeebo/xxh3"
)

// Key identifies a value for deduplication.
type Key [16]byte

// KeyOf hashes the bytes that identify a value.
func KeyOf(identity []byte) Key { return xxh3.Hash128(identity).Bytes() }

// Identified is a value that knows which others are repeats of it.
type Identified interface{ Identity() string }

// KeyFor returns the key of a decoded record.
func (h *Handler[T]) KeyFor(d *Delivery) Key {
	if h.Key != nil {
		return h.Key(d.Value.(T))
	}
	if value, ok := d.Value.(Identified); ok && value.Identity() != "" {
		return KeyOf([]byte(value.Identity()))
	}
	return KeyOf(fmt.Appendf(nil, "%s %d %d %d", d.Topic, d.Partition, d.Offset, d.Timestamp.UnixMilli()))
}
