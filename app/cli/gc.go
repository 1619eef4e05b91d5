package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	heapHeadroom = 80 << 20
	// usualHeap is the size that the heap is kept under while that is cheap, so that a worker fits in 300 MiB.
	usualHeap    = 160 << 20
	minGCPercent = 35
)

// tuneGC lets the heap grow by heapHeadroom between collections, but beyond usualHeap only by minGCPercent.
// A worker has a small live heap and much garbage, so Go's default would collect many times a second.
func tuneGC() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		adjustGCPercent(struct{}{})
	}
}

// adjustGCPercent sets GOGC for the present live heap, and schedules itself to run after the next collection.
func adjustGCPercent(struct{}) {
	roots := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(roots)
	live := max(heapHeadroom/8, int64(roots[0].Value.Uint64()+roots[1].Value.Uint64()))
	headroom := min(heapHeadroom, usualHeap-live)
	debug.SetGCPercent(int(max(minGCPercent, 100*headroom/live)))
	runtime.AddCleanup(new([64]byte), adjustGCPercent, struct{}{})
}
