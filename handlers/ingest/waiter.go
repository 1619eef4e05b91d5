package ingest

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"sluice/handlers/deadletter"
	"sluice/handlers/order"
	"sluice/handlers/sink"
	"sluice/middleware/groupcommit"
)

// A wait gets its verdicts from this process's scorer or from the topic of verdicts. It also polls
// PostgreSQL, at doubling intervals, for dead letters and for verdicts that came while nobody read the topic.
const (
	firstPoll         = 30 * time.Millisecond
	firstPollPerOrder = 500 * time.Microsecond
	slowestPoll       = 500 * time.Millisecond
)

// maxRowsHeld is the largest wait that keeps its orders' rows. A larger one reads them from PostgreSQL in chunks.
const maxRowsHeld = 100

// Waiter waits for orders to be stored, by any process.
type Waiter struct {
	orders  *sink.Store
	letters *groupcommit.Batcher[string, *deadletter.Ref] // by order id, so that all who wait share one query

	mu       sync.Mutex
	waits    map[string][]*Wait // by order id
	lastWait time.Time
}

// NewWaiter returns a Waiter. Until its Stored or Announced is called, it only polls.
func NewWaiter(orders *sink.Store, letters *deadletter.Store) *Waiter {
	find := func(ctx context.Context, calls []groupcommit.Call[string, *deadletter.Ref]) error {
		found, err := letters.OfOrders(ctx, groupcommit.Inputs(calls))
		for i := range calls {
			calls[i].Out = found[calls[i].In]
		}
		return err
	}
	options := groupcommit.Options{Max: 4096, Timeout: 5 * time.Second}
	return &Waiter{orders: orders, letters: groupcommit.New(options, find), waits: map[string][]*Wait{}}
}

// Outcome is what became of an order. All fields are unset while it is in flight.
type Outcome struct {
	Stored bool
	// Row is set if the verdict was handed over, which saves reading it. If it came from Kafka, its hash is that of
	// the announced order, which differs from the stored one where a worker has replaced a token by its fingerprint.
	Row    *sink.Row
	Letter *deadletter.Ref
}

// Wait is one caller's wait for some orders.
type Wait struct {
	waiter *Waiter
	done   chan struct{}

	// The waiter's lock guards these.
	outcomes map[string]Outcome
	pending  int
}

// Watch begins a wait. Call it before the orders are published, so that no verdict is missed, and Close it in the end.
func (w *Waiter) Watch(ids []string) *Wait {
	wait := &Wait{waiter: w, done: make(chan struct{}), outcomes: make(map[string]Outcome, len(ids))}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lastWait = time.Now()
	for _, id := range ids {
		if _, seen := wait.outcomes[id]; !seen {
			wait.outcomes[id] = Outcome{}
			w.waits[id] = append(w.waits[id], wait)
		}
	}
	wait.pending = len(wait.outcomes)
	if wait.pending == 0 {
		close(wait.done)
	}
	return wait
}

// Idle reports whether no wait is open, and none has begun within the period.
func (w *Waiter) Idle(period time.Duration) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.waits) == 0 && time.Since(w.lastWait) >= period
}

// Stored hands verdicts to those who wait for them.
func (w *Waiter) Stored(rows []*sink.Row) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.waits) == 0 {
		return
	}
	for _, row := range rows {
		for _, wait := range w.waits[row.ID] {
			wait.resolve(row.ID, Outcome{Stored: true, Row: row})
		}
	}
}

// Announced is Stored for a record of the topic of verdicts. One that cannot be read is left to the polls.
func (w *Waiter) Announced(payload []byte) {
	if w.Idle(0) {
		return
	}
	var head struct {
		Type  string `json:"type"`
		Order struct {
			ID string `json:"id"`
		} `json:"order"`
	}
	if json.Unmarshal(payload, &head) != nil || head.Type != order.EventScored {
		return
	}
	w.mu.Lock()
	awaited := len(w.waits[head.Order.ID]) > 0
	w.mu.Unlock()
	var event order.Event
	if awaited && json.Unmarshal(payload, &event) == nil {
		w.Stored([]*sink.Row{{Scored: *event.Order, Hash: event.Order.Hashed().Hash}})
	}
}

// resolve keeps an order's first outcome. The caller holds the waiter's lock.
func (wait *Wait) resolve(id string, outcome Outcome) {
	if wait.outcomes[id] != (Outcome{}) {
		return
	}
	if len(wait.outcomes) > maxRowsHeld {
		outcome.Row = nil
	}
	wait.outcomes[id] = outcome
	wait.pending--
	if wait.pending == 0 {
		close(wait.done)
	}
}

// Close ends the wait, and returns what it has found by order id.
func (wait *Wait) Close() map[string]Outcome {
	w := wait.waiter
	w.mu.Lock()
	defer w.mu.Unlock()
	for id := range wait.outcomes {
		w.waits[id] = slices.DeleteFunc(w.waits[id], func(other *Wait) bool { return other == wait })
		if len(w.waits[id]) == 0 {
			delete(w.waits, id)
		}
	}
	return wait.outcomes
}

// Until returns when each order has an outcome, or ctx ends. A database that is down only makes it wait.
// With pollFirst it asks PostgreSQL at once, as is right for orders that were sent before the Watch.
func (wait *Wait) Until(ctx context.Context, pollFirst bool) {
	if pollFirst {
		wait.poll(ctx, false)
	}
	pause := min(firstPoll+time.Duration(len(wait.pendingIDs()))*firstPollPerOrder, slowestPoll)
	timer := time.NewTimer(pause)
	defer timer.Stop()
	for {
		select {
		case <-wait.done:
			return
		case <-ctx.Done():
			return
		case <-timer.C:
		}
		wait.poll(ctx, pause >= slowestPoll/4)
		pause = min(2*pause, slowestPoll)
		timer.Reset(pause)
	}
}

func (wait *Wait) pendingIDs() (ids []string) {
	wait.waiter.mu.Lock()
	defer wait.waiter.mu.Unlock()
	for id, outcome := range wait.outcomes {
		if outcome == (Outcome{}) {
			ids = append(ids, id)
		}
	}
	return ids
}

// poll looks in PostgreSQL. After an error, the next poll asks again.
func (wait *Wait) poll(ctx context.Context, withLetters bool) {
	w, ids := wait.waiter, wait.pendingIDs()
	stored, err := w.orders.Has(ctx, ids)
	if err != nil {
		return
	}
	var missing []string
	w.mu.Lock()
	for i, id := range ids {
		if stored[i] {
			wait.resolve(id, Outcome{Stored: true})
		} else if withLetters {
			missing = append(missing, id)
		}
	}
	w.mu.Unlock()
	letters, _ := w.letters.DoAll(ctx, missing)
	w.mu.Lock()
	defer w.mu.Unlock()
	for i, letter := range letters {
		if letter != nil && letter.State != deadletter.Replayed {
			wait.resolve(missing[i], Outcome{Letter: letter})
		}
	}
}
