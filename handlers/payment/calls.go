package payment

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// maxRecent calls may have begun within the last recentFor and be unanswered. That paces the
	// provider, and a call that hangs takes up such a place only for a moment.
	maxRecent = 64
	recentFor = 200 * time.Millisecond
	// maxCalls bounds all that are under way, and so the sockets and the memory.
	maxCalls = 1024
	// slowAfter is how long anything waits for a call. It then goes on in the background.
	slowAfter = time.Second
)

// limiter bounds one kind of call to the HTTP provider.
type limiter struct{ recent, all *semaphore.Weighted }

func newLimiter() limiter {
	return limiter{semaphore.NewWeighted(maxRecent), semaphore.NewWeighted(maxCalls)}
}

// acquire waits for room for one call, and returns how many it has got room for, up to most.
func (l limiter) acquire(ctx context.Context, most int) (int, error) {
	if err := l.all.Acquire(ctx, 1); err != nil {
		return 0, err
	}
	if err := l.recent.Acquire(ctx, 1); err != nil {
		l.all.Release(1)
		return 0, err
	}
	got := 1
	for ; got < most && l.all.TryAcquire(1); got++ {
		if !l.recent.TryAcquire(1) {
			l.all.Release(1)
			break
		}
	}
	return got, nil
}

// release gives back room that no call has used.
func (l limiter) release(n int) {
	l.recent.Release(int64(n))
	l.all.Release(int64(n))
}

// run makes a call for which there is room, and gives the room back.
func (l limiter) run(call func()) {
	defer l.all.Release(1)
	age := sync.OnceFunc(func() { l.recent.Release(1) })
	defer age()
	defer time.AfterFunc(recentFor, age).Stop()
	call()
}

// slowCustomers counts each customer's calls that went on in the background. A customer's
// verdicts come one at a time, so the waits for several such calls would add up.
type slowCustomers struct {
	mu    sync.Mutex
	calls map[string]int
}

func (s *slowCustomers) add(customer string, n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls[customer] += n
	if s.calls[customer] == 0 {
		delete(s.calls, customer)
	}
}

func (s *slowCustomers) has(customer string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls[customer] > 0
}

// askFirst makes a charge's first call, for which there is room. It returns nil if the call
// goes on in the background, which then stores and announces the outcome.
func (s *Service) askFirst(ctx context.Context, c Charge) *Charge {
	answer, gaveUp := make(chan *Charge), make(chan struct{})
	go func() {
		ctx := context.WithoutCancel(ctx) // the call has its own deadline
		var asked *Charge
		s.firstCalls.run(func() { asked = s.HTTP.ask(ctx, c) })
		select {
		case answer <- asked:
		case <-gaveUp:
			s.saveLate(ctx, asked)
			s.slow.add(c.Customer, -1)
		}
	}()
	if !s.slow.has(c.Customer) {
		select {
		case asked := <-answer:
			return asked
		case <-time.After(slowAfter):
		case <-ctx.Done():
		}
	}
	s.slow.add(c.Customer, 1)
	close(gaveUp)
	return nil
}
