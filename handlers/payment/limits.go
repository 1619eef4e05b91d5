package payment

import (
	"sync"
	"time"
)

const (
	// maxCalls bounds the charges that are leased for a first call, and so the sockets and the memory.
	// Retries have as many again.
	maxCalls = 1024
	// At most maxRecent calls are unanswered and younger than recentFor.
	maxRecent = 64
	recentFor = 200 * time.Millisecond
	// maxStartDelay is how long a leased charge may wait for its call to start.
	// It covers maxCalls/maxRecent turns of recentFor, the longest wait in a pacer.
	maxStartDelay = 4 * time.Second
	// slowAfter is how long anything waits for a call, which then goes on in the background.
	slowAfter = time.Second
)

// pacer limits the load on the provider to maxRecent calls. One that hangs counts only for recentFor.
type pacer chan struct{}

func newPacer() pacer { return make(pacer, maxRecent) }

// run waits for its turn, and makes the call.
func (p pacer) run(call func()) {
	p <- struct{}{}
	expiry := time.AfterFunc(recentFor, func() { <-p })
	call()
	if expiry.Stop() {
		<-p
	}
}

// movingAverage is the typical duration of recent calls.
type movingAverage struct {
	mu    sync.Mutex
	value time.Duration
}

func (a *movingAverage) add(d time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.value += (d - a.value) / 4
}

func (a *movingAverage) get() time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	return max(a.value, time.Microsecond)
}
