package api

import "sync"

// budget is a resource that all callers share, such as bytes of request bodies.
// A caller may hold no more than remains free. So one caller gets at most half,
// two get a third each, and there is always room for another.
type budget struct {
	mu   sync.Mutex
	free int64
}

// allocation is the part of a budget that one caller holds.
type allocation struct {
	*budget
	held int64 // guarded by the budget's mutex
}

// take allocates n more, and reports whether that was allowed. It never waits.
func (a *allocation) take(n int64) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.held+n > a.free-n {
		return false
	}
	a.held += n
	a.free -= n
	return true
}

func (a *allocation) release(n int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.held -= n
	a.free += n
}
