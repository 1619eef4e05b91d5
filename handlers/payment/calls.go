package payment

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"
)

// minPatience is the least that a handler waits for the next answer, however fast the provider has been.
const minPatience = 100 * time.Millisecond

// caller makes the first call of each charge to the HTTP provider. A customer's calls are made one
// at a time and in order, until one is slow. Those of different customers are made side by side.
type caller struct {
	provider *HTTPProvider
	// saveInBackground stores and announces a result that no handler waits for.
	saveInBackground func(context.Context, *Charge)

	slots     *semaphore.Weighted
	pacer     pacer
	customers *customers
	latency   movingAverage
}

func newCaller(provider *HTTPProvider, saveInBackground func(context.Context, *Charge)) *caller {
	return &caller{
		provider:         provider,
		saveInBackground: saveInBackground,
		slots:            semaphore.NewWeighted(maxCalls),
		pacer:            newPacer(),
		customers:        newCustomers(),
		latency:          movingAverage{value: minPatience},
	}
}

// reserve waits for a slot for one call, and returns how many it has taken, up to limit.
func (f *caller) reserve(ctx context.Context, limit int) (int, error) {
	if f.slots.TryAcquire(int64(limit)) {
		return limit, nil
	}
	if err := f.slots.Acquire(ctx, 1); err != nil {
		return 0, err
	}
	taken := 1
	for taken < limit && f.slots.TryAcquire(1) {
		taken++
	}
	return taken, nil
}

func (f *caller) release(slots int) { f.slots.Release(int64(slots)) }

// callAll makes a call for each charge, and releases its reserved slot. It returns the charges whose calls
// ended promptly. The others go on in the background, and must not be touched again.
func (f *caller) callAll(ctx context.Context, charges []*Charge) []*Charge {
	byCustomer := map[string][]*Charge{}
	for _, c := range charges {
		byCustomer[c.Customer] = append(byCustomer[c.Customer], c)
	}
	background := context.WithoutCancel(ctx) // each call has its own deadline
	results := make(chan *Charge, len(charges))
	awaited := 0
	for customer, own := range byCustomer {
		if f.customers.isSlow(customer) { // or the waits for several slow calls would add up
			f.callAtOnce(background, own, func(c *Charge) { f.finishInBackground(background, c) })
			continue
		}
		awaited += len(own)
		f.customers.lock(customer)
		go f.callInOrder(background, own, results)
	}

	ended := f.collect(ctx, results, awaited)
	f.release(len(ended))
	for range awaited - len(ended) {
		go func() { f.finishInBackground(background, <-results) }()
	}
	return ended
}

// collect receives up to n results. It gives up once none has come for twice as long as a call
// usually takes, so that a call which hangs does not hold up the outcomes of the others.
func (f *caller) collect(ctx context.Context, results <-chan *Charge, n int) []*Charge {
	ctx, cancel := context.WithTimeout(ctx, slowAfter)
	defer cancel()
	patience := max(minPatience, 2*f.latency.get())
	silence := time.NewTimer(patience)
	defer silence.Stop()
	ended := make([]*Charge, 0, n)
	for len(ended) < n {
		select {
		case c := <-results:
			ended = append(ended, c)
			silence.Reset(patience)
		case <-silence.C:
			return ended
		case <-ctx.Done():
			return ended
		}
	}
	return ended
}

func (f *caller) finishInBackground(ctx context.Context, c *Charge) {
	f.saveInBackground(ctx, c)
	f.release(1)
}

// callInOrder makes the calls of one customer, whom it then unlocks. If one is slow, the rest no longer wait.
func (f *caller) callInOrder(ctx context.Context, charges []*Charge, results chan<- *Charge) {
	customer := charges[0].Customer
	for i, c := range charges {
		rest := charges[i+1:]
		slow := f.call(ctx, c, func() {
			f.customers.addSlow(customer, 1)
			f.callAtOnce(ctx, rest, func(c *Charge) { results <- c })
			f.customers.unlock(customer)
		})
		if slow {
			f.customers.addSlow(customer, -1)
			results <- c
			return
		}
		if len(rest) == 0 {
			f.customers.unlock(customer) // before the result, so that the handler's next round finds the customer idle
		}
		results <- c
	}
}

// call makes one call, and reports whether it was slow. If so, onSlow has been started as soon as that was known.
func (f *caller) call(ctx context.Context, c *Charge, onSlow func()) (slow bool) {
	f.pacer.run(func() {
		start := time.Now()
		timer := time.AfterFunc(slowAfter, onSlow)
		f.provider.charge(ctx, c)
		slow = !timer.Stop()
		f.latency.add(min(time.Since(start), slowAfter))
	})
	return slow
}

// callAtOnce starts the calls of a customer who has a slow one in flight.
func (f *caller) callAtOnce(ctx context.Context, charges []*Charge, done func(*Charge)) {
	for _, c := range charges {
		f.customers.addSlow(c.Customer, 1)
		go func() {
			f.pacer.run(func() { f.provider.charge(ctx, c) })
			f.customers.addSlow(c.Customer, -1)
			done(c)
		}()
	}
}
