package kafka

import (
	"context"
	"sync"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"sluice/middleware/consumer"
)

const (
	// maxRunning is how many records one subscriber has in the router at once.
	maxRunning = 3 * consumer.DefaultMaxBatch
	// maxBatchWait is how long a batch that is not full waits for the one before it.
	maxBatchWait = 20 * time.Millisecond
	// redeliveryDelay is the wait after a single record is nacked, because its error got past all middleware.
	redeliveryDelay = 500 * time.Millisecond
)

// dispatcher delivers the records of one group session to the router, where watermill-kafka
// would keep one of each partition in flight. Each message carries a batch of records whose
// keys are in no other message, so a key's records stay in order and delay no other key.
//
// A batch takes what has arrived while the one before it ran, from all partitions.
// So a lone record waits for nothing, and batches grow with the load.
type dispatcher struct {
	router   chan<- *message.Message
	maxBatch int
	// work ends when the records in flight are given up, to be delivered to the next session.
	work context.Context

	mu      sync.Mutex
	queue   queue
	running int    // records in the router
	newest  *batch // the batch that smaller ones wait for; nil once it has ended or run for maxBatchWait
	batches sync.WaitGroup
}

// add takes one partition's next records.
func (d *dispatcher) add(p *partition, records []*record) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, r := range records {
		p.progress.deliver(r)
		if !r.Done {
			r.limit = d.maxBatch
			d.queue.push(r)
		}
	}
	p.commit()
	d.dispatch()
}

// dispatch starts the batches that may start now.
func (d *dispatcher) dispatch() {
	for d.work.Err() == nil && d.running+d.maxBatch <= maxRunning {
		if d.newest != nil && !d.queue.hasFullBatch() {
			return
		}
		b := d.queue.take()
		if b == nil {
			return
		}
		d.running += len(b.records)
		if d.maxBatch > 1 && b.limit == d.maxBatch { // the pieces of a split batch hold up no other
			d.newest = b
		}
		d.batches.Go(func() { d.deliver(b) })
	}
}

// deliver sends one batch, and waits for its Ack or Nack.
func (d *dispatcher) deliver(b *batch) {
	if d.maxBatch > 1 {
		defer time.AfterFunc(maxBatchWait, func() { d.stopWaitingFor(b) }).Stop()
	}
	deliveries := make([]*consumer.Delivery, len(b.records))
	for i, r := range b.records {
		deliveries[i] = &r.Delivery
	}
	msg := consumer.NewBatchMessage(d.work, deliveries)
	d.router <- msg
	select {
	case <-msg.Acked():
		for _, delivery := range deliveries {
			delivery.Done = true
		}
	case <-msg.Nacked():
		if len(deliveries) == 1 {
			select {
			case <-time.After(redeliveryDelay):
			case <-d.work.Done():
			}
		}
	}
	d.complete(b)
}

func (d *dispatcher) stopWaitingFor(b *batch) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.newest == b {
		d.newest = nil
		d.dispatch()
	}
}

// complete commits the batch's records that are done, and queues the others again. Once d.work has ended it does neither.
func (d *dispatcher) complete(b *batch) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.running -= len(b.records)
	if d.newest == b {
		d.newest = nil
	}
	if d.work.Err() != nil {
		return
	}
	d.queue.release(b)
	for _, r := range b.records {
		r.partition.commit()
	}
	d.dispatch()
}

// await blocks until the condition holds for the partition. It returns false if ctx ends first.
func (d *dispatcher) await(ctx context.Context, p *partition, holds func() bool) bool {
	for {
		d.mu.Lock()
		ok := holds()
		d.mu.Unlock()
		if ok {
			return true
		}
		select {
		case <-p.moved:
		case <-ctx.Done():
			return false
		}
	}
}
