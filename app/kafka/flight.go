package kafka

import (
	"context"
	"time"

	"github.com/IBM/sarama"
	"github.com/ThreeDotsLabs/watermill/message"

	"sluice/middleware"
)

// resendPause follows an error that got past all middleware.
const resendPause = 500 * time.Millisecond

// flight is one unfinished record, and the context of its message.
type flight struct {
	context.Context
	lanes  *lanes
	record *sarama.ConsumerMessage
	key    uint64

	// The lanes' lock guards these.
	next            *flight // of the same key
	started, passed bool
	// turn is closed when the record before has finished. It is nil if that was so from the start.
	turn chan struct{}
}

type flightKey struct{}

func (f *flight) Value(key any) any {
	if key == (flightKey{}) {
		return f
	}
	return f.Context.Value(key)
}

func (f *flight) message() *message.Message {
	msg, _ := marshaler{}.Unmarshal(f.record) // it never fails
	msg.SetContext(f)
	return msg
}

// Deliver wraps the handler of a Subscriber's messages. It tells the middleware
// where each came from, and the lanes when it is finished, which saves a
// goroutine that waits for the acknowledgement.
func Deliver(next message.HandlerFunc) message.NoPublishHandlerFunc {
	return func(msg *message.Message) (err error) {
		growStack(-1)
		f := msg.Context().Value(flightKey{}).(*flight)
		r, handled := f.record, false
		defer func() { f.land(handled) }() // also after a panic
		middleware.Deliver(msg, middleware.Origin{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp}, r.Key, f)
		if _, err = next(msg); f.Err() != nil {
			return nil // the work was given up, which is no failure
		}
		handled = err == nil
		return err
	}
}

// land finishes the record, or sends it again for as long as the work lasts.
func (f *flight) land(handled bool) {
	if !handled && f.Err() == nil {
		time.AfterFunc(resendPause, func() { f.lanes.router <- f.message() })
		return
	}
	_ = f.awaitTurn() // a key's records finish in order; the lanes see for themselves that the work has ended
	f.lanes.finish(f)
}

func (f *flight) awaitTurn() error {
	if f.turn == nil {
		return nil
	}
	select {
	case <-f.turn:
		return nil
	case <-f.Done():
		return f.Err()
	}
}

// Pass implements middleware.Turn.
func (f *flight) Pass() error {
	if err := f.awaitTurn(); err != nil {
		return err
	}
	f.lanes.mu.Lock()
	defer f.lanes.mu.Unlock()
	f.passed = true
	f.lanes.overlap(f)
	return nil
}

// growStack takes a new goroutine's stack to the size that a handler needs. The
// runtime would do that a dozen frames deeper, and adjust each of them.
//
//go:noinline
func growStack(i int) byte {
	if i < 0 {
		return 0
	}
	var frame [4 << 10]byte
	frame[i/2] = 1
	return frame[i]
}
