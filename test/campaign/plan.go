//go:build unix

package main

import (
	"math/rand/v2"
	"slices"
	"time"
)

// planFaults decides every fault before the run, so timing cannot change what a seed means.
func planFaults(random *rand.Rand, count int, pace time.Duration) (plan []*fault) {
	deck := chooseKinds(count)
	random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	waiting := make([]*fault, count)
	for i, k := range deck {
		waiting[i] = &fault{
			kind: k, target: k.targets[random.IntN(len(k.targets))], broker: random.IntN(3), immediate: random.IntN(4) == 0,
			delay: time.Duration(random.IntN(30)) * time.Millisecond,
			down:  time.Duration(random.IntN(1000)) * time.Millisecond,
		}
	}
	// A fault whose target is still busy would hold up the rest, so they may pass it.
	busyUntil := map[target]time.Duration{}
	for now := time.Duration(0); len(waiting) > 0; now += pace {
		next := max(0, slices.IndexFunc(waiting, func(f *fault) bool { return busyUntil[f.target] <= now }))
		f := waiting[next]
		now = max(now, busyUntil[f.target])
		busyUntil[f.target] = now + f.lasts
		plan, waiting = append(plan, f), slices.Delete(waiting, next, next+1)
	}
	planBackups(plan)
	return plan
}

// backupAge is how many faults a restore goes back.
const backupAge = 3

func planBackups(plan []*fault) {
	earliest := 0
	for i, f := range plan {
		if f.kind == restoring {
			plan[max(earliest, i-backupAge)].backUp = true
			earliest = i + 1
		}
	}
}

// chooseKinds picks each kind once, and after that always the kind that is furthest below its weight.
func chooseKinds(count int) (deck []*kind) {
	dealt := map[*kind]int{}
	for range count {
		k := slices.MinFunc(kinds, func(a, b *kind) int { return dealt[a]*b.weight - dealt[b]*a.weight })
		dealt[k]++
		deck = append(deck, k)
	}
	return deck
}
