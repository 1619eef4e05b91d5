package kafka

import (
	"context"
	"sync"

	"github.com/IBM/sarama"
	"github.com/zeebo/xxh3"
)

// watermill-kafka keeps one message in flight for each claim that it is given.
// So a partition is dealt into lanes by key, and each lane is passed off as a
// claim. Records with one key stay in order; the rest run side by side.
const (
	laneCount = 256
	laneDepth = 64
)

type lanes struct {
	inner    sarama.ConsumerGroupHandler
	session  laneSession
	claim    sarama.ConsumerGroupClaim
	channels [laneCount]chan *sarama.ConsumerMessage
	running  sync.WaitGroup
}

// run deals out the claim's records until stop ends, then waits for the lanes
// to finish what they were dealt.
func (l *lanes) run(stop context.Context) {
	defer func() {
		for _, lane := range l.channels {
			if lane != nil {
				close(lane)
			}
		}
		l.running.Wait()
	}()
	for {
		select {
		case record, open := <-l.claim.Messages():
			if !open || !l.deal(stop, record) {
				return
			}
		case <-stop.Done():
			return
		}
	}
}

func (l *lanes) deal(stop context.Context, record *sarama.ConsumerMessage) bool {
	for !l.session.progress.admit(record.Offset, recordBytes(record)) {
		select {
		case <-l.session.progress.room:
		case <-stop.Done():
			return false
		}
	}
	select {
	case l.laneOf(record) <- record:
		return true
	case <-stop.Done():
		return false
	}
}

func (l *lanes) laneOf(record *sarama.ConsumerMessage) chan<- *sarama.ConsumerMessage {
	i := uint64(record.Offset) % laneCount
	if len(record.Key) > 0 {
		i = xxh3.Hash(record.Key) % laneCount
	}
	if l.channels[i] == nil {
		l.channels[i] = make(chan *sarama.ConsumerMessage, laneDepth)
		lane := laneClaim{l.claim, l.channels[i]}
		l.running.Go(func() {
			_ = l.inner.ConsumeClaim(l.session, lane) // fails only when the unmarshaler does
		})
	}
	return l.channels[i]
}

func recordBytes(record *sarama.ConsumerMessage) int {
	n := len(record.Key) + len(record.Value)
	for _, header := range record.Headers {
		n += len(header.Key) + len(header.Value)
	}
	return n
}

type laneClaim struct {
	sarama.ConsumerGroupClaim
	records chan *sarama.ConsumerMessage
}

func (c laneClaim) Messages() <-chan *sarama.ConsumerMessage { return c.records }

// laneSession marks only the unbroken prefix of what the lanes acknowledge.
type laneSession struct {
	sarama.ConsumerGroupSession
	work     context.Context
	progress *progress
}

func (s laneSession) Context() context.Context { return s.work }

func (s laneSession) MarkMessage(record *sarama.ConsumerMessage, _ string) {
	if next, moved := s.progress.finish(record.Offset); moved {
		s.MarkOffset(record.Topic, record.Partition, next, "")
	}
}
