package ingest

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"sluice/handlers/deadletter"
	"sluice/handlers/sink"
)

// pollEvery is how often a waiter looks for dead letters, and for orders whose
// notice was lost.
const pollEvery = 500 * time.Millisecond

// Waiter waits for orders to be stored, by any process.
type Waiter struct {
	Orders  *sink.Store
	Letters *deadletter.Store

	mu   sync.Mutex
	next chan struct{}
}

// Outcome is what became of an order. Both fields are unset while it is in flight.
type Outcome struct {
	Stored bool
	Letter *deadletter.Ref
}

// Wake has all who wait look again.
func (w *Waiter) Wake() {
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
	poll := time.NewTicker(pollEvery)
	defer poll.Stop()
	for thorough := false; ; {
		woken := w.nextWake() // taken before looking, so no notice falls in between
		w.look(ctx, pending, thorough, outcomes)
		pending = slices.DeleteFunc(pending, func(id string) bool { return outcomes[id] != Outcome{} })
		if len(pending) == 0 {
			return outcomes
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
		if stored, err := w.Orders.Has(ctx, ids[len(ids)-1:]); err != nil || !stored[0] {
			return
		}
	}
	stored, err := w.Orders.Has(ctx, ids)
	if err != nil {
		return
	}
	missing := map[string]bool{}
	for i, id := range ids {
		if stored[i] {
			outcomes[id] = Outcome{Stored: true}
		} else if thorough {
			missing[id] = true
		}
	}
	if len(missing) == 0 {
		return
	}
	letters, _ := w.Letters.OfOrders(ctx, slices.Collect(maps.Keys(missing))) // asked again at the next poll
	for id, letter := range letters {
		if letter.State != deadletter.Replayed {
			outcomes[id] = Outcome{Letter: letter}
		}
	}
}
