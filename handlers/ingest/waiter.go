package ingest

import (
	"context"
	"slices"
	"sync"
	"time"

	"sluice/handlers/deadletter"
	"sluice/handlers/sink"
	"sluice/middleware/groupcommit"
)

// pollEvery is how often a waiter looks for dead letters, and for orders whose
// notice was lost.
const pollEvery = 500 * time.Millisecond

// listenAtMost is how long a waiter looks again at every stored batch. After that it only
// polls, or waits for orders that never come would cost more the busier scoring is.
const listenAtMost = 3 * time.Second

// Waiter waits for orders to be stored, by any process.
type Waiter struct {
	orders  *sink.Store
	letters *groupcommit.Batcher[string, *deadletter.Ref] // by order id, so that all who wait share one query

	mu   sync.Mutex
	next chan struct{}
	// used is sent to by each wait.
	used chan struct{}
}

// NewWaiter returns a Waiter. Without Listen it only polls.
func NewWaiter(orders *sink.Store, letters *deadletter.Store) *Waiter {
	find := func(ctx context.Context, calls []groupcommit.Call[string, *deadletter.Ref]) error {
		found, err := letters.OfOrders(ctx, groupcommit.Inputs(calls))
		for i := range calls {
			calls[i].Out = found[calls[i].In]
		}
		return err
	}
	return &Waiter{orders: orders, letters: groupcommit.New(groupcommit.Options{Max: 4096, Timeout: 5 * time.Second}, find), used: make(chan struct{}, 1)}
}

// listenFor is how long after a wait the next is expected.
const listenFor = time.Minute

// Listen hears of stored orders from the next wait on, until nobody has waited for a while.
// Each notice costs PostgreSQL a transaction, so a process whose callers never wait does not listen.
func (w *Waiter) Listen(ctx context.Context) error {
	select {
	case <-w.used:
	case <-ctx.Done():
		return nil
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	idle := time.AfterFunc(listenFor, stop)
	defer idle.Stop()
	err := w.orders.Listen(ctx, func() {
		select {
		case <-w.used:
			idle.Reset(listenFor)
		default:
		}
		w.wake()
	})
	if ctx.Err() != nil {
		return nil // the error is the stop itself
	}
	return err
}

// Outcome is what became of an order. Both fields are unset while it is in flight.
type Outcome struct {
	Stored bool
	Letter *deadletter.Ref
}

// wake has all who wait look again.
func (w *Waiter) wake() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.next != nil {
		close(w.next)
		w.next = nil
	}
}

func (w *Waiter) nextWake() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.next == nil {
		w.next = make(chan struct{})
	}
	return w.next
}

// Wait returns when each order has an outcome, or ctx ends. A database that is
// down only makes it wait.
func (w *Waiter) Wait(ctx context.Context, ids []string) map[string]Outcome {
	outcomes, pending := make(map[string]Outcome, len(ids)), slices.Clone(ids)
	select {
	case w.used <- struct{}{}:
	default:
	}
	poll := time.NewTicker(pollEvery)
	defer poll.Stop()
	for began, thorough := time.Now(), false; ; {
		woken := w.nextWake() // taken before looking, so no notice falls in between
		w.look(ctx, pending, thorough, outcomes)
		pending = slices.DeleteFunc(pending, func(id string) bool { return outcomes[id] != Outcome{} })
		if len(pending) == 0 {
			return outcomes
		}
		if time.Since(began) > listenAtMost {
			woken = nil
		}
		select {
		case <-woken:
			thorough = false
		case <-poll.C:
			thorough = true
		case <-ctx.Done():
			return outcomes
		}
	}
}

func (w *Waiter) look(ctx context.Context, ids []string, thorough bool, outcomes map[string]Outcome) {
	// While the last of many is in flight, there is no need to ask about the rest.
	if len(ids) > 1 && !thorough {
		if stored, err := w.orders.Has(ctx, ids[len(ids)-1:]); err != nil || !stored[0] {
			return
		}
	}
	stored, err := w.orders.Has(ctx, ids)
	if err != nil {
		return
	}
	var missing []string
	for i, id := range ids {
		if stored[i] {
			outcomes[id] = Outcome{Stored: true}
		} else if thorough {
			missing = append(missing, id)
		}
	}
	if len(missing) == 0 {
		return
	}
	letters, err := w.letters.DoAll(ctx, missing)
	if err != nil {
		return // asked again at the next poll
	}
	for i, letter := range letters {
		if letter != nil && letter.State != deadletter.Replayed {
			outcomes[missing[i]] = Outcome{Letter: letter}
		}
	}
}
