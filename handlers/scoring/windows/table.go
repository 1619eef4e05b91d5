package windows

import (
	"math/bits"
	"slices"
)

// table finds the rows or entries of a log by a hash that they hold. A slot is
// a position plus one, or zero. It takes a fifth of a map's memory, and is filled
// anew for each short log that is read.
type table []int32

// reset empties the table and sizes it for n entries.
func (t *table) reset(n int) {
	slots := 1 << bits.Len(uint(n+n/2+1))
	*t = slices.Grow((*t)[:0], slots)[:slots]
	clear(*t)
}

func (t table) fits(n int) bool { return n+n/4 < len(t) }

// find returns the slot that holds the hash, or the empty one where it belongs.
func (t table) find(hash uint64, hashAt func(position int) uint64) *int32 {
	mask := uint64(len(t) - 1)
	for i := hash & mask; ; i = (i + 1) & mask {
		if t[i] == 0 || hashAt(int(t[i]-1)) == hash {
			return &t[i]
		}
	}
}
