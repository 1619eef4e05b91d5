package windows

import (
	"encoding/binary"
	"slices"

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
//	8 and 4  a detail and its rank, if the shape has filters or reads labels
type entry []byte

const (
	kindOffset       = 20
	entryHeaderBytes = 21
	entryDetailBytes = 12
)

type kind byte

const (
	// added counts an order. A second copy is skipped, so a resent append is
	// harmless. Its detail is a mask, and its rank the order's revision.
	added kind = iota + 1
	// retracted stops counting the order with the same identity and time.
	retracted
	// trimmed starts a trimmed log: its time is the newest that was dropped, and
	// its identity is random, so readers can tell that positions have moved.
	trimmed
	// revised gives an order the mask of a later revision.
	revised
	// labelled has the time when a label became known as its detail. Its rank is
	// twice the label's number, plus one for a fraud.
	labelled
	// overflowed is trimmed for a log that was full, and lost orders that its windows still reach.
	overflowed
)

// A mask has this bit for an order that did not go through, and one for each filter that holds.
const stoppedBit = 1

func (e entry) id() uint64     { return binary.LittleEndian.Uint64(e) }
func (e entry) time() int64    { return int64(binary.LittleEndian.Uint64(e[8:])) }
func (e entry) arrival() int64 { return int64(binary.LittleEndian.Uint32(e[16:])) }
func (e entry) kind() kind     { return kind(e[kindOffset]) }
func (e entry) detail() int64  { return int64(binary.LittleEndian.Uint64(e[len(e)-entryDetailBytes:])) }
func (e entry) rank() uint32   { return binary.LittleEndian.Uint32(e[len(e)-4:]) }

func (e entry) value(column int) int64 {
	if column == noColumn {
		return e.time()
	}
	return int64(binary.LittleEndian.Uint64(e[entryHeaderBytes+8*column:]))
}

// id covers the content too, so another order under the same id is another entry.
func (s *Subject) id() uint64 {
	return xxh3.HashStringSeed(s.ID, binary.LittleEndian.Uint64(s.Hash[:]))
}

func (s *Subject) time() int64 { return s.CreatedAt.UnixMicro() }

func (s *shape) entryBytes() int {
	if s.detailed() {
		return entryHeaderBytes + 8*len(s.columns) + entryDetailBytes
	}
	return entryHeaderBytes + 8*len(s.columns)
}

func appendHeader(b []byte, k kind, id uint64, at, arrival int64) []byte {
	b = binary.LittleEndian.AppendUint64(b, id)
	b = binary.LittleEndian.AppendUint64(b, uint64(at))
	return append(binary.LittleEndian.AppendUint32(b, uint32(arrival)), byte(k))
}

// appendEntries appends the entries of one kind, which may be nothing.
// An order is added, or revised, together with its labels.
func (s *shape) appendEntries(b []byte, k kind, subject *Subject, arrival int64) []byte {
	mask := s.mask(subject.Facts)
	if k != revised || s.revises(subject, mask) {
		b = s.appendEntry(b, k, subject, arrival, int64(mask), uint32(subject.Revision))
	}
	if s.labelled && k != retracted {
		for _, i := range latestLabels(subject.Labels) {
			label := subject.Labels[i]
			b = s.appendEntry(b, labelled, subject, arrival, label.KnownAt.UnixMicro(), labelRank(i, label))
		}
	}
	return b
}

func labelRank(index int, label order.Label) uint32 {
	if label.Fraud {
		return uint32(2*index + 1)
	}
	return uint32(2 * index)
}

// maxLabels bounds what each change of an order appends, however often it has been relabelled.
const maxLabels = 64

// latestLabels returns the indexes of the labels that became known last.
func latestLabels(labels []order.Label) []int {
	indexes := make([]int, len(labels))
	for i := range indexes {
		indexes[i] = i
	}
	slices.SortStableFunc(indexes, func(a, b int) int { return labels[a].KnownAt.Compare(labels[b].KnownAt) })
	return indexes[max(0, len(indexes)-maxLabels):]
}

// revises spares most orders an entry for their verdict, which rarely changes a mask.
func (s *shape) revises(subject *Subject, mask uint32) bool {
	if !s.detailed() || subject.Revision > 1 {
		return s.detailed()
	}
	return mask != s.mask(order.Facts{Order: subject.Order, BaseAmount: subject.BaseAmount})
}

func (s *shape) appendEntry(b []byte, k kind, subject *Subject, arrival, detail int64, rank uint32) []byte {
	b = appendHeader(b, k, subject.id(), subject.time(), arrival)
	for _, c := range s.columns {
		var value int64
		if k == added {
			value = c.pack(subject.Facts)
		}
		b = binary.LittleEndian.AppendUint64(b, uint64(value))
	}
	if s.detailed() {
		b = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(b, uint64(detail)), rank)
	}
	return b
}

func (s *shape) mask(facts order.Facts) (mask uint32) {
	if s.labelled && facts.Stopped() {
		mask = stoppedBit
	}
	for i, filter := range s.filters {
		if filter.Holds(facts) {
			mask |= stoppedBit << (i + 1)
		}
	}
	return mask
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
