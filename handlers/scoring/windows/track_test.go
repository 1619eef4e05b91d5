package windows

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestALoadedTrackAnswersLikeACountOfItsValues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		length := rapid.Int64Range(1, 60).Draw(t, "length")
		value := rapid.Custom(func(t *rapid.T) point {
			return point{rapid.Int64Range(0, 500).Draw(t, "time"), rapid.Int64Range(0, 30).Draw(t, "value")}
		})
		size := rapid.SampledFrom([]int{0, 3, 100, 1500}).Draw(t, "size") // up to three levels
		values := rapid.SliceOfN(value, size, size).Draw(t, "loaded")
		sums, distinct := &numbers{}, &runs{length: length}
		sums.load(slices.Clone(values))
		distinct.load(slices.Clone(values))
		for _, p := range rapid.SliceOfN(value, 0, 100).Draw(t, "added") {
			values = append(values, p)
			sums.change(p.key, p.value, true)
			distinct.change(p.key, p.value, true)
		}
		for _, p := range values[:len(values)/3] {
			sums.change(p.key, p.value, false)
			distinct.change(p.key, p.value, false)
		}
		for end := int64(0); end < 560; end += 7 {
			window, want, seen := span{end - length, end}, summary{}, map[int64]bool{}
			for _, p := range values[len(values)/3:] {
				if window.holds(p.key) {
					want.add(p.value)
					seen[p.value] = true
				}
			}
			require.Equal(t, want, sums.summarize(window))
			require.EqualValues(t, len(seen), distinct.summarize(window).count)
		}
	})
}
