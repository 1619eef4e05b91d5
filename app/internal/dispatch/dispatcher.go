// Package dispatch delivers a subscriber's records to a Watermill router in batches, and again after a Nack.
// It knows no transport: a subscriber adds the records that it reads, and is told which are done.
package dispatch

import (
	"context"
	"sync"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"sluice/middleware/consumer"
)

const (
	// MaxRunning is how many records one Dispatcher has in the router at once.
	MaxRunning = 3 * consumer.DefaultMaxBatch
	// maxBatchWait is how long a batch that is not full waits for the one before it.
	maxBatchWait = 20 * time.Millisecond
	// redeliveryDelay is the wait after a single record is nacked, because its error got past all middleware.
	redeliveryDelay = 500 * time.Millisecond
)

// Dispatcher delivers records until they are done. Each message carries a batch of records whose
// keys are in no other message, so a key's records stay in order and delay no other key.
//
// A batch takes what has arrived while the one before it ran.
// So a lone record waits for nothing, and batches grow with the load.
type Dispatcher[S any] struct {
	Router   chan<- *message.Message
	MaxBatch int
	// Work is the context of the messages. When it ends, the records that are left are given up.
	Work context.Context
	// BeforeSend, if set, is called before each message. AfterReply is called after its Ack or Nack, unless Work
	// has ended, to commit the records that are Done. Both run concurrently with other batches, and may block.
	BeforeSend, AfterReply func(batch []*Record[S])

	mu      sync.Mutex
	queue   queue[S]
	running int       // records in the router
	newest  *batch[S] // the batch that smaller ones wait for; nil once it has ended or run for maxBatchWait
	batches sync.WaitGroup
}

// Add queues the records that are not Done already. It does not block.
func (d *Dispatcher[S]) Add(records ...*Record[S]) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, r := range records {
		if !r.Done {
			r.limit = d.MaxBatch
			d.queue.push(r)
		}
	}
	d.dispatch()
}

// Wait returns when every record is done or given up. Call it after the last Add.
func (d *Dispatcher[S]) Wait() { d.batches.Wait() }

// dispatch starts the batches that may start now.
func (d *Dispatcher[S]) dispatch() {
	for d.Work.Err() == nil && d.running+d.MaxBatch <= MaxRunning {
		if d.newest != nil && !d.queue.hasFullBatch() {
			return
		}
		b := d.queue.take()
		if b == nil {
			return
		}
		d.running += len(b.records)
		if d.MaxBatch > 1 && b.limit == d.MaxBatch && !b.postponed { // records that have come back hold up no others
			d.newest = b
		}
		d.batches.Go(func() { d.deliver(b) })
	}
}

// deliver sends one batch, and waits for its Ack or Nack.
func (d *Dispatcher[S]) deliver(b *batch[S]) {
	if d.MaxBatch > 1 {
		defer time.AfterFunc(maxBatchWait, func() { d.stopWaitingFor(b) }).Stop()
	}
	if d.BeforeSend != nil {
		d.BeforeSend(b.records)
	}
	deliveries := make([]*consumer.Delivery, len(b.records))
	for i, r := range b.records {
		deliveries[i] = &r.Delivery
	}
	msg := consumer.NewBatchMessage(d.Work, deliveries)
	d.Router <- msg
	select {
	case <-msg.Acked():
		for _, delivery := range deliveries {
			delivery.Done = true
		}
	case <-msg.Nacked():
		if len(deliveries) == 1 {
			select {
			case <-time.After(redeliveryDelay):
			case <-d.Work.Done():
			}
		}
	}
	if d.Work.Err() == nil {
		d.AfterReply(b.records)
		d.complete(b)
	}
}

func (d *Dispatcher[S]) stopWaitingFor(b *batch[S]) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.newest == b {
		d.newest = nil
		d.dispatch()
	}
}

// complete ends a batch, and queues again its records that are not done.
func (d *Dispatcher[S]) complete(b *batch[S]) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.running -= len(b.records)
	if d.newest == b {
		d.newest = nil
	}
	d.queue.release(b)
	d.dispatch()
}
