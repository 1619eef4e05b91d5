package backtest

import (
	"cmp"
	"slices"

	"github.com/zeebo/xxh3"

	"sluice/handlers/order"
	"sluice/handlers/scoring/rules"
)

const (
	// maxPieces bounds one split, since windows stop growing once they are full.
	maxPieces = 8
	maxShards = 64
)

// group is what one pass counts: some windowed features, or one of them for some of its entities.
type group struct {
	slots []int // places in the rules' Windows
	// If shards is not zero, it takes the entities whose hash leaves shard as the remainder.
	shard, shards uint64
}

// slotsByEntity lists all windowed features, with those that share logs side by side.
func slotsByEntity(set *rules.Set) []int {
	features := set.Windows()
	slots := make([]int, len(features))
	for i := range slots {
		slots[i] = i
	}
	slices.SortStableFunc(slots, func(a, b int) int {
		return slices.CompareFunc(features[a].By, features[b].By, func(x, y order.Field) int { return cmp.Compare(x.Name, y.Name) })
	})
	return slots
}

func (g group) canSplit() bool { return g.shards < maxShards }

// split divides a group that filled the memory after some of all the orders.
func (g group) split(counted, all int) (parts []group) {
	if len(g.slots) == 1 {
		shards := max(1, g.shards)
		return []group{{g.slots, g.shard, 2 * shards}, {g.slots, g.shard + shards, 2 * shards}}
	}
	pieces := min(max(2, all/(counted+1)+1), maxPieces, len(g.slots))
	for i := range pieces {
		parts = append(parts, group{slots: g.slots[i*len(g.slots)/pieces : (i+1)*len(g.slots)/pieces]})
	}
	return parts
}

func (g group) takes(set *rules.Set, facts order.Facts) bool {
	if g.shards == 0 {
		return true
	}
	var hash uint64
	for _, field := range set.Windows()[g.slots[0]].By {
		hash = xxh3.HashStringSeed(field.Entity(facts), hash)
	}
	return hash%g.shards == g.shard
}
