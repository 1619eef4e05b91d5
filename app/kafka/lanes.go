package kafka

import (
	"context"
	"sync"
	"time"

	"github.com/IBM/sarama"
	"github.com/zeebo/xxh3"
)

// lanesFor shares out a subscriber's lanes, each of which costs memory, among its partitions.
func lanesFor(partitions int) int { return min(1024, max(16, 2048/partitions)) }

// lanes runs one partition's records side by side. watermill-kafka keeps one
// message in flight for each claim that it is given, so each lane is passed off
// as a claim. A key has one lane at a time: its records stay in order, and one
// that is being retried holds up no other key.
type lanes struct {
	inner   sarama.ConsumerGroupHandler
	session sarama.ConsumerGroupSession
	claim   sarama.ConsumerGroupClaim
	most    int
	from    time.Time
	// work ends when the records in flight are given up, to be delivered again.
	work context.Context

	mu       sync.Mutex
	progress progress
	chains   map[uint64]*chain // of the keys that have records in flight
	ready    []*chain          // waiting for a lane, oldest first
	all      []*lane
	idle     []*lane
	closed   bool
	room     chan struct{} // signalled as the records in flight get fewer
	running  sync.WaitGroup
}

// chain is the unfinished records of one key.
type chain struct {
	key     uint64
	records []*sarama.ConsumerMessage
}

// run deals out the claim's records until stop ends, then waits for the lanes
// to finish what they were dealt.
func (l *lanes) run(stop context.Context) {
	l.chains, l.room = map[uint64]*chain{}, make(chan struct{}, 1)
	defer l.drain()
	for l.await(stop, func() bool { return !l.progress.full(1) }) {
		select {
		case record, open := <-l.claim.Messages():
			if !open {
				return
			}
			l.deal(record)
		case <-stop.Done():
			return
		}
	}
}

// await returns false if ctx ends before the condition holds.
func (l *lanes) await(ctx context.Context, holds func() bool) bool {
	for {
		l.mu.Lock()
		ok := holds()
		l.mu.Unlock()
		if ok {
			return true
		}
		select {
		case <-l.room:
		case <-ctx.Done():
			return false
		}
	}
}

func (l *lanes) drain() {
	l.await(l.work, func() bool { return len(l.chains) == 0 })
	l.mu.Lock()
	l.closed = true
	for _, lane := range l.all {
		close(lane.records)
	}
	l.mu.Unlock()
	l.running.Wait()
}

func (l *lanes) deal(record *sarama.ConsumerMessage) {
	key := uint64(record.Offset) // records without a key have no order to keep
	if len(record.Key) > 0 {
		key = xxh3.Hash(record.Key)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.progress.deliver(record.Offset, recordBytes(record))
	if !l.from.IsZero() && record.Timestamp.Before(l.from) {
		if next, moved := l.progress.finish(record.Offset); moved {
			l.session.MarkOffset(record.Topic, record.Partition, next, "")
		}
		return
	}
	if c := l.chains[key]; c != nil {
		c.records = append(c.records, record)
		return
	}
	c := &chain{key, []*sarama.ConsumerMessage{record}}
	l.chains[key] = c
	switch last := len(l.idle) - 1; {
	case last >= 0:
		l.idle[last].take(c)
		l.idle = l.idle[:last]
	case len(l.all) < l.most:
		l.newLane().take(c)
	default:
		l.ready = append(l.ready, c)
	}
}

func (l *lanes) newLane() *lane {
	lane := &lane{ConsumerGroupSession: l.session, ConsumerGroupClaim: l.claim, of: l, records: make(chan *sarama.ConsumerMessage, 1)}
	l.all = append(l.all, lane)
	l.running.Go(func() {
		_ = l.inner.ConsumeClaim(lane, lane) // fails only when the unmarshaler does
	})
	return lane
}

func recordBytes(record *sarama.ConsumerMessage) int {
	n := len(record.Key) + len(record.Value)
	for _, header := range record.Headers {
		n += len(header.Key) + len(header.Value)
	}
	return n
}

// lane is both the session and the claim that watermill-kafka sees.
type lane struct {
	sarama.ConsumerGroupSession
	sarama.ConsumerGroupClaim
	of      *lanes
	records chan *sarama.ConsumerMessage
	chain   *chain
}

func (n *lane) Messages() <-chan *sarama.ConsumerMessage { return n.records }

func (n *lane) Context() context.Context { return n.of.work }

func (n *lane) take(c *chain) {
	n.chain = c
	n.records <- c.records[0] // never blocks: a lane has one record at a time
}

// MarkMessage marks only the unbroken prefix, and gives the lane its next record.
func (n *lane) MarkMessage(record *sarama.ConsumerMessage, _ string) {
	l := n.of
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return
	}
	if next, moved := l.progress.finish(record.Offset); moved {
		n.MarkOffset(record.Topic, record.Partition, next, "")
		// Waking the dealer for many records at once saves a switch for each.
		if !l.progress.full(0.875) {
			select {
			case l.room <- struct{}{}:
			default:
			}
		}
	}
	c := n.chain
	if c.records[0], c.records = nil, c.records[1:]; len(c.records) > 0 {
		n.take(c)
		return
	}
	delete(l.chains, c.key)
	if len(l.ready) == 0 {
		l.idle = append(l.idle, n)
		return
	}
	n.take(l.ready[0])
	l.ready[0], l.ready = nil, l.ready[1:]
}
