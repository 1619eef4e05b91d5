package kafka

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestOnlyTheUnbrokenPrefixIsCommitted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var p progress
		var offsets []int64
		records := map[int64]*position{}
		for i, gap := range rapid.SliceOfN(rapid.Int64Range(1, 3), 1, 40).Draw(t, "gaps") {
			if i > 0 {
				gap += offsets[i-1]
			}
			offsets = append(offsets, gap)
			records[gap] = &position{offset: gap, bytes: 10}
			p.deliver(records[gap])
		}
		done, committed := map[int64]bool{}, int64(0)
		for _, offset := range rapid.Permutation(offsets).Draw(t, "order") {
			done[offset], records[offset].finished = true, true
			if next, moved := p.advance(); moved {
				committed = next
			}
			want := int64(0)
			for i := 0; i < len(offsets) && done[offsets[i]]; i++ {
				want = offsets[i] + 1
			}
			require.Equal(t, want, committed)
		}
		require.Zero(t, p.bytes)
	})
}
