package api

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

var (
	errTooManyRequests  = tooManyRequests("too many requests are in progress")
	errQueueTimeout     = tooManyRequests("this key's other requests took too long")
	errTooManyBytes     = tooManyRequests("too many large bodies are in progress")
	errTooManyWaiters   = tooManyRequests("the order is not stored yet, and too many requests are waiting for orders")
	errTooManyBacktests = tooManyRequests("too many backtests and trainings are running or queued")
)

func tooManyRequests(why string) *Problem {
	return newProblem(http.StatusTooManyRequests, why+"; nothing was done, so send it again after Retry-After")
}

// quotas divides a process's budgets among its callers.
type quotas struct {
	requests, bodies, waiters, backtests budget
	// byCaller has a *quota for each authorized key, and for each route that needs no key.
	byCaller sync.Map
}

func newQuotas() *quotas {
	return &quotas{
		requests: budget{free: requestBudget}, bodies: budget{free: bodyBudget},
		waiters: budget{free: waiterBudget}, backtests: budget{free: backtestBudget},
	}
}

// quota is what one caller is using.
type quota struct {
	rate                        *rate.Limiter // nil for no limit
	active                      chan struct{}
	requests, bodies, backtests allocation
	// A read may wait for an order that never comes. Separate counts keep such reads from starving the key's checkout.
	readWaits, placeWaits allocation
}

// of returns a caller's quota. A zero rate has no limit.
func (qs *quotas) of(caller string, perSecond int) *quota {
	if q, ok := qs.byCaller.Load(caller); ok {
		return q.(*quota)
	}
	q := &quota{
		active:   make(chan struct{}, maxActiveRequests),
		requests: allocation{budget: &qs.requests}, bodies: allocation{budget: &qs.bodies}, backtests: allocation{budget: &qs.backtests},
		readWaits: allocation{budget: &qs.waiters}, placeWaits: allocation{budget: &qs.waiters},
	}
	if perSecond > 0 {
		q.rate = rate.NewLimiter(rate.Limit(perSecond), perSecond)
	}
	first, _ := qs.byCaller.LoadOrStore(caller, q)
	return first.(*quota)
}

// usage is what one request holds of its caller's quota. A console page shares its usage with its calls to the API.
type usage struct {
	*quota
	bodyBytes  int64
	hasSlot    bool
	isBacktest bool
}

type usageKey struct{}

func usageOf(ctx context.Context) *usage { return ctx.Value(usageKey{}).(*usage) }

// begin counts a request. Unless it fails, the caller must call end.
func (q *quota) begin() (*usage, error) {
	if q.rate != nil && !q.rate.Allow() {
		return nil, tooManyRequests(fmt.Sprintf("this key may send %d requests a second", q.rate.Burst()))
	}
	if !q.requests.take(1) {
		return nil, errTooManyRequests
	}
	return &usage{quota: q}, nil
}

func (u *usage) end() {
	u.releaseSlot()
	if u.bodyBytes > 0 {
		u.bodies.release(u.bodyBytes)
	}
	if u.isBacktest {
		u.backtests.release(1)
	}
	u.requests.release(1)
}

// reserve raises the reservation for the request's body to n bytes.
func (u *usage) reserve(n int64) error {
	if n <= max(freeBodyBytes, u.bodyBytes) {
		return nil
	}
	if !u.bodies.take(n - u.bodyBytes) {
		return errTooManyBytes
	}
	u.bodyBytes = n
	return nil
}

// queueBacktest counts the request as a backtest or a training. It releases the slot, since those run long.
func (u *usage) queueBacktest() error {
	if !u.backtests.take(1) {
		return errTooManyBacktests
	}
	u.isBacktest = true
	u.releaseSlot()
	return nil
}

// acquireSlot waits to become one of the caller's maxActiveRequests.
func (u *usage) acquireSlot(ctx context.Context) error {
	if u.hasSlot {
		return nil
	}
	select {
	case u.active <- struct{}{}:
		u.hasSlot = true
		return nil
	case <-time.After(maxQueueTime):
		return errQueueTimeout
	case <-ctx.Done():
		return ctx.Err()
	}
}

// releaseSlot frees the slot for the caller's next request. Call it before a wait that has its own limit.
func (u *usage) releaseSlot() {
	if u.hasSlot {
		u.hasSlot = false
		<-u.active
	}
}
