// Package groupcommit lets calls that arrive while one round trip is
// under way share the next. A lone call waits for nothing.
package groupcommit

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

// Call is one caller's part of a batch.
type Call[In, Out any] struct {
	In  In
	Out Out
	Err error
}

// Inputs lists what the calls asked.
func Inputs[In, Out any](calls []Call[In, Out]) []In {
	ins := make([]In, len(calls))
	for i := range calls {
		ins[i] = calls[i].In
	}
	return ins
}

// Flush serves a batch by setting each call's Out or Err. An error that it
// returns fails them all.
type Flush[In, Out any] func(ctx context.Context, calls []Call[In, Out]) error

// Options bound a Batcher.
type Options struct {
	// Max is the most calls in one flush.
	Max int
	// Timeout runs from a batch's first call, so a queue behind a dead server
	// empties instead of growing.
	Timeout time.Duration
	// Split reports whether one call may be to blame for a flush's error. The
	// batch is then halved until that call fails alone.
	Split func(error) bool
}

// Batcher runs one flush at a time, in the order of the calls.
type Batcher[In, Out any] struct {
	opts  Options
	flush Flush[In, Out]

	mu       sync.Mutex
	queue    []*group[In, Out]
	running  bool
	lastSize int
}

type group[In, Out any] struct {
	calls    []Call[In, Out]
	deadline time.Time
	done     chan struct{}
	served   atomic.Bool // cheaper to ask than done
}

// New returns a Batcher. It holds no goroutine while idle, and needs no closing.
func New[In, Out any](opts Options, flush Flush[In, Out]) *Batcher[In, Out] {
	return &Batcher[In, Out]{opts: opts, flush: flush}
}

// Ticket is a place in a batch.
type Ticket[In, Out any] struct {
	group *group[In, Out]
	index int
}

// Do joins the next batch and waits for the result.
func (b *Batcher[In, Out]) Do(ctx context.Context, in In) (Out, error) {
	b.mu.Lock()
	if !b.running && b.lastSize <= 1 {
		b.running = true
		b.mu.Unlock()
		return b.alone(ctx, in)
	}
	ticket := b.join(in)
	b.mu.Unlock()
	return ticket.Wait(ctx)
}

// alone serves a call on the caller's goroutine, which saves two goroutine switches.
func (b *Batcher[In, Out]) alone(ctx context.Context, in In) (Out, error) {
	calls := []Call[In, Out]{{In: in}}
	ctx, cancel := context.WithTimeout(ctx, b.opts.Timeout)
	defer cancel()
	b.serve(ctx, calls)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.running = len(b.queue) > 0
	if b.running {
		go b.run()
	}
	return calls[0].Out, calls[0].Err
}

// DoAll is Do for several calls, with no other call in between. It stops
// waiting at the first error.
func (b *Batcher[In, Out]) DoAll(ctx context.Context, ins []In) (outs []Out, err error) {
	outs = make([]Out, len(ins))
	for i, ticket := range b.StartAll(ins) {
		outs[i], err = ticket.Wait(ctx)
		if err != nil {
			return nil, err
		}
	}
	return outs, nil
}

// Start joins the next batch without waiting.
func (b *Batcher[In, Out]) Start(in In) Ticket[In, Out] {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.join(in)
}

// StartAll is Start for several calls, with no other call in between.
func (b *Batcher[In, Out]) StartAll(ins []In) []Ticket[In, Out] {
	tickets := make([]Ticket[In, Out], len(ins))
	b.mu.Lock()
	defer b.mu.Unlock()
	for i, in := range ins {
		tickets[i] = b.join(in)
	}
	return tickets
}

func (b *Batcher[In, Out]) join(in In) Ticket[In, Out] {
	if len(b.queue) == 0 || len(b.queue[len(b.queue)-1].calls) == b.opts.Max {
		b.queue = append(b.queue, &group[In, Out]{
			calls:    make([]Call[In, Out], 0, b.lastSize),
			deadline: time.Now().Add(b.opts.Timeout),
			done:     make(chan struct{}),
		})
	}
	g := b.queue[len(b.queue)-1]
	g.calls = append(g.calls, Call[In, Out]{In: in})
	if !b.running {
		b.running = true
		go b.run()
	}
	return Ticket[In, Out]{g, len(g.calls) - 1}
}

// Wait returns the call's result. When ctx ends first, the call may still take effect.
func (t Ticket[In, Out]) Wait(ctx context.Context) (Out, error) {
	if !t.group.served.Load() {
		select {
		case <-t.group.done:
		case <-ctx.Done():
			var none Out
			return none, ctx.Err()
		}
	}
	call := &t.group.calls[t.index]
	return call.Out, call.Err
}

func (b *Batcher[In, Out]) run() {
	for g := b.next(); g != nil; g = b.next() {
		ctx, cancel := context.WithDeadline(context.Background(), g.deadline)
		b.serve(ctx, g.calls)
		cancel()
		g.served.Store(true)
		close(g.done)
	}
}

func (b *Batcher[In, Out]) next() *group[In, Out] {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.queue) == 0 {
		b.running = false
		return nil
	}
	g := b.queue[0]
	b.queue[0] = nil
	b.queue = b.queue[1:]
	b.lastSize = len(g.calls)
	return g
}

func (b *Batcher[In, Out]) serve(ctx context.Context, calls []Call[In, Out]) {
	err := b.flushSafely(ctx, calls)
	if err == nil {
		return
	}
	split := len(calls) > 1 && b.opts.Split != nil && b.opts.Split(err)
	if split {
		err = nil
	}
	for i := range calls {
		calls[i] = Call[In, Out]{In: calls[i].In, Err: err}
	}
	if split {
		b.serve(ctx, calls[:len(calls)/2])
		b.serve(ctx, calls[len(calls)/2:])
	}
}

// flushSafely stands in for the recoverer, which cannot see this goroutine.
func (b *Batcher[In, Out]) flushSafely(ctx context.Context, calls []Call[In, Out]) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v\n%s", v, debug.Stack())
		}
	}()
	return b.flush(ctx, calls)
}
