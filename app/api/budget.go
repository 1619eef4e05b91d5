package api

import "sync"

// budget is an amount of something that all callers share, such as bytes of
// bodies. One caller may hold no more than is left free, so a lone caller gets
// half, two get a third each, and there is room for one more.
type budget struct {
	mu   sync.Mutex
	free int64
}

// share is one caller's part of a budget.
type share struct {
	*budget
	held int64 // guarded by the budget's mutex
}

// take reports whether the caller may have n more. It never waits.
func (s *share) take(n int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held+n > s.free-n {
		return false
	}
	s.held += n
	s.free -= n
	return true
}

func (s *share) release(n int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held -= n
	s.free += n
}
