package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const heapHeadroom = 80 << 20

// paceCollector lets the heap grow by heapHeadroom, or by half if that is more,
// between collections. A worker's live heap is small and its garbage is not, so
// Go's default would collect many times a second.
func paceCollector() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		repace(struct{}{})
	}
}

// repace runs again after each collection.
func repace(struct{}) {
	roots := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(roots)
	live := max(heapHeadroom/8, roots[0].Value.Uint64()+roots[1].Value.Uint64())
	debug.SetGCPercent(int(max(50, 100*heapHeadroom/live)))
	runtime.AddCleanup(new([64]byte), repace, struct{}{})
}
