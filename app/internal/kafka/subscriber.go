package kafka

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/IBM/sarama"
	wmkafka "github.com/ThreeDotsLabs/watermill-kafka/v3/pkg/kafka"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/cenkalti/backoff/v5"
	"golang.org/x/time/rate"

	"sluice/app/internal/dispatch"
)

const (
	// drainTimeout is how long work in flight may go on after a rebalance or a
	// shutdown begins. What is left then is delivered again.
	drainTimeout = 3 * time.Second
	// retryPause is the wait before another attempt to join the group, or to reset an offset.
	retryPause = 500 * time.Millisecond
)

// Subscriber is a message.Subscriber for one topic and one consumer group.
// watermill-kafka keeps it in the group, but would have only one record of each partition in flight, so a Dispatcher delivers them.
// An Ack commits a message's records, and a Nack delivers the unfinished ones again.
type Subscriber struct {
	// MaxBatch, if set before Subscribe, is how many records a message may carry: by default, one.
	MaxBatch int
	// From, if set before Subscribe, skips the records written before then.
	From time.Time
	// BeforeReset, if set before Subscribe, is called before a partition is read from its oldest record, because the
	// group has no offset there or one that is out of range. It is called again until it succeeds.
	BeforeReset func(ctx context.Context, partition int32) error

	hooks
	admin     *Admin
	watermill *wmkafka.Subscriber
	log       *slog.Logger
	topic     string
	messages  chan *message.Message
	connected time.Time

	closing context.Context
	close   context.CancelFunc
	reading sync.RWMutex // read-locked by each partition that has records in flight
}

// NewSubscriber prepares a member of group.
func NewSubscriber(cfg Config, group string, log *slog.Logger) (*Subscriber, error) {
	settings, err := cfg.consumer()
	if err != nil {
		return nil, err
	}
	s := &Subscriber{log: log.With("group", group), messages: make(chan *message.Message, dispatch.MaxRunning)}
	s.admin, err = NewAdmin(cfg)
	if err != nil {
		return nil, err
	}
	s.closing, s.close = context.WithCancel(context.Background())
	s.watermill, err = wmkafka.NewSubscriber(wmkafka.SubscriberConfig{
		Brokers:               cfg.Brokers,
		ConsumerGroup:         group,
		Unmarshaler:           marshaler{},
		OverwriteSaramaConfig: settings,
		Tracer:                s,
	}, WatermillLogger(s.log))
	return s, err
}

// Subscribe joins the group. Only Close ends the subscription, because the
// router cancels ctx before the work in flight has drained.
func (s *Subscriber) Subscribe(ctx context.Context, topic string) (<-chan *message.Message, error) {
	s.topic = topic
	subscription, err := s.watermill.Subscribe(context.WithoutCancel(ctx), topic)
	if err != nil {
		return nil, err
	}
	go func() {
		<-subscription // it carries nothing, and is closed after the last claim has drained
		close(s.messages)
	}()
	return s.messages, nil
}

// Close drains the work in flight, commits it and leaves the group.
func (s *Subscriber) Close() error {
	s.close()
	s.reading.Lock()
	s.reading.Unlock() //nolint:staticcheck // taken only to wait for the readers
	s.admin.Close()
	return s.watermill.Close()
}

// WrapConsumerGroupHandler is called by watermill-kafka.
func (s *Subscriber) WrapConsumerGroupHandler(sarama.ConsumerGroupHandler) sarama.ConsumerGroupHandler {
	// It is called at each reconnect, which watermill-kafka repeats without a pause while the coordinator is down.
	time.Sleep(time.Until(s.connected.Add(retryPause)))
	s.connected = time.Now()
	return &groupHandler{Subscriber: s}
}

// groupHandler is a sarama.ConsumerGroupHandler. Its fields are those of the current session.
type groupHandler struct {
	*Subscriber
	dispatcher *dispatch.Dispatcher[position]
	progressMu sync.Mutex
	// stop ends when no more records should be taken. The work in flight outlasts it by drainTimeout.
	stop context.Context
}

func (h *groupHandler) Setup(session sarama.ConsumerGroupSession) error {
	work, endWork := context.WithCancel(context.Background())
	stop, cancel := context.WithCancel(h.closing)
	context.AfterFunc(session.Context(), cancel)
	context.AfterFunc(stop, func() { time.AfterFunc(drainTimeout, endWork) })
	h.stop = stop
	h.dispatcher = &dispatch.Dispatcher[position]{Router: h.messages, MaxBatch: max(1, h.MaxBatch), Work: work, AfterReply: commitBatch}
	h.log.Info("gained partitions", "topic", h.topic, "partitions", session.Claims()[h.topic])
	return nil
}

func (h *groupHandler) Cleanup(session sarama.ConsumerGroupSession) error {
	h.dispatcher.Wait()
	h.log.Info("lost partitions", "topic", h.topic, "partitions", session.Claims()[h.topic])
	return nil
}

func (h *groupHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	h.reading.RLock()
	next := claim.InitialOffset()
	if next == sarama.OffsetOldest {
		next = h.reset(h.stop, session, claim.Partition())
	}
	if h.stop.Err() == nil {
		p := &partition{session: session, claim: claim, from: h.From, moved: make(chan struct{}, 1), mu: &h.progressMu, next: next}
		ctx, cancel := context.WithCancel(h.stop)
		go h.skipMarkers(ctx, p)
		p.read(h.stop, h.dispatcher)
		cancel()
	}
	h.reading.RUnlock()
	if h.closing.Err() != nil {
		<-session.Context().Done() // returning sooner would start a new session
	}
	return nil
}

// reset moves the group to a partition's oldest offset, and returns it. Until BeforeReset has
// succeeded it leaves the committed offset alone, which is the only trace of deleted records.
func (s *Subscriber) reset(ctx context.Context, session sarama.ConsumerGroupSession, partition int32) int64 {
	logLimit := rate.Sometimes{Interval: 30 * time.Second}
	warn := backoff.WithNotify(func(err error, _ time.Duration) {
		logLimit.Do(func() {
			s.log.Warn("waiting to start at the oldest record", "topic", s.topic, "partition", partition, "error", err)
		})
	})
	oldest, err := backoff.Retry(ctx, func() (int64, error) {
		spans, err := s.admin.Spans(ctx, s.topic)
		if err == nil && int(partition) >= len(spans) {
			err = fmt.Errorf("topic %s has no partition %d", s.topic, partition)
		}
		if err == nil && s.BeforeReset != nil {
			err = s.BeforeReset(ctx, partition)
		}
		if err != nil {
			return 0, err
		}
		return spans[partition].From, nil
	}, backoff.WithBackOff(backoff.NewConstantBackOff(retryPause)), backoff.WithMaxElapsedTime(0), warn)
	if err == nil { // or else ctx has ended
		// One of Sarama's calls only lowers the offset, and the other only raises it.
		session.ResetOffset(s.topic, partition, oldest, "")
		session.MarkOffset(s.topic, partition, oldest, "")
	}
	return oldest
}
