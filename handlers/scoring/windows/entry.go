package windows

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"sluice/handlers/order"
)

// entry is one fixed-size record of a log:
//
//	8 bytes  the order's identity
//	8        its event time, in Unix microseconds
//	4        when it was appended, in Unix seconds
//	1        kind
//	8 each   the shape's columns
type entry []byte

const entryHeaderBytes = 21

type kind byte

const (
	// added counts an order. A second copy is skipped, so a resent append is harmless.
	added kind = iota + 1
	// retracted stops counting the order with the same identity and time.
	retracted
	// trimmed starts a trimmed log: its time is the newest that was dropped, and
	// its identity is random, so readers can tell that positions have moved.
	trimmed
)

func (e entry) id() uint64     { return binary.LittleEndian.Uint64(e) }
func (e entry) time() int64    { return int64(binary.LittleEndian.Uint64(e[8:])) }
func (e entry) arrival() int64 { return int64(binary.LittleEndian.Uint32(e[16:])) }
func (e entry) kind() kind     { return kind(e[20]) }

func (e entry) value(column int) int64 {
	if column == noColumn {
		return 0
	}
	return int64(binary.LittleEndian.Uint64(e[entryHeaderBytes+8*column:]))
}

// Subject is an order to count.
type Subject struct {
	order.Facts
	Hash order.Hash
}

// id covers the content too, so another order under the same id is another entry.
func (s Subject) id() uint64 {
	return xxh3.HashStringSeed(s.ID, binary.LittleEndian.Uint64(s.Hash[:]))
}

func (s Subject) time() int64 { return s.CreatedAt.UnixMicro() }

func (s *shape) entryBytes() int { return entryHeaderBytes + 8*len(s.columns) }

func appendHeader(b []byte, k kind, id uint64, at, arrival int64) []byte {
	b = binary.LittleEndian.AppendUint64(b, id)
	b = binary.LittleEndian.AppendUint64(b, uint64(at))
	return append(binary.LittleEndian.AppendUint32(b, uint32(arrival)), byte(k))
}

func (s *shape) appendEntry(b []byte, k kind, subject Subject, arrival int64) []byte {
	b = appendHeader(b, k, subject.id(), subject.time(), arrival)
	for _, c := range s.columns {
		b = binary.LittleEndian.AppendUint64(b, uint64(c.pack(subject.Facts)))
	}
	return b
}

func (c column) pack(facts order.Facts) int64 {
	if c.input == NumberInput {
		return millionths(c.field.Read(facts))
	}
	if entity := c.field.Entity(facts); entity != "" {
		return int64(xxh3.HashString(entity) >> 1) // never negative, so never absent
	}
	return absent
}
