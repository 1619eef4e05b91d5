package kafka

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
	wmkafka "github.com/ThreeDotsLabs/watermill-kafka/v3/pkg/kafka"
	"github.com/ThreeDotsLabs/watermill/message"

	"sluice/middleware"
)

// drainTimeout is how long work in flight may go on after a rebalance or a
// shutdown begins. What is left then is delivered again.
const drainTimeout = 3 * time.Second

// Subscriber is a message.Subscriber for one topic and one consumer group.
// Its handler must be wrapped in Deliver.
type Subscriber struct {
	// From, if set before Subscribe, passes over the records written before then.
	From time.Time

	hooks
	watermill *wmkafka.Subscriber
	log       *slog.Logger
	topic     string
	connected time.Time

	closing context.Context
	close   context.CancelFunc
	dealing sync.RWMutex // read-locked by each partition that has work in flight
	work    atomic.Pointer[work]
}

// work is the life of one session's messages. It outlasts the session by drainTimeout.
type work struct {
	context.Context
	end  context.CancelFunc
	stop context.Context // ends when no more records should be taken
}

// NewSubscriber prepares a member of group.
func NewSubscriber(cfg Config, group string, log *slog.Logger) (*Subscriber, error) {
	settings, err := cfg.consumer()
	if err != nil {
		return nil, err
	}
	s := &Subscriber{log: log.With("group", group)}
	s.closing, s.close = context.WithCancel(context.Background())
	s.watermill, err = wmkafka.NewSubscriber(wmkafka.SubscriberConfig{
		Brokers:               cfg.Brokers,
		ConsumerGroup:         group,
		Unmarshaler:           marshaler{},
		OverwriteSaramaConfig: settings,
		NackResendSleep:       500 * time.Millisecond,
		Tracer:                s,
	}, WatermillLogger(s.log))
	return s, err
}

// Subscribe joins the group. Only Close ends the subscription, because the
// router cancels ctx before the work in flight has drained.
func (s *Subscriber) Subscribe(ctx context.Context, topic string) (<-chan *message.Message, error) {
	s.topic = topic
	return s.watermill.Subscribe(context.WithoutCancel(ctx), topic)
}

// Close drains the work in flight, commits it and leaves the group.
func (s *Subscriber) Close() error {
	s.close()
	s.dealing.Lock()
	s.dealing.Unlock() //nolint:staticcheck // taken only to wait for the readers
	return s.watermill.Close()
}

// Deliver tells the middleware where a message came from, and ends its work
// with the session. Left alone, watermill-kafka would resend a failing message
// for ever and hold up the rebalance.
func (s *Subscriber) Deliver(next message.HandlerFunc) message.NoPublishHandlerFunc {
	return func(msg *message.Message) error {
		ctx, work := msg.Context(), s.work.Load()
		origin := middleware.Origin{Topic: s.topic}
		origin.Partition, _ = wmkafka.MessagePartitionFromCtx(ctx)
		origin.Offset, _ = wmkafka.MessagePartitionOffsetFromCtx(ctx)
		origin.Timestamp, _ = wmkafka.MessageTimestampFromCtx(ctx)
		key, _ := wmkafka.MessageKeyFromCtx(ctx)
		middleware.Deliver(&workContext{work.Context, ctx}, msg, origin, key)

		_, err := next(msg)
		if work.Err() != nil {
			return nil //nolint:nilerr // frees the lane; nothing is marked once the work has ended
		}
		return err
	}
}

// workContext has the lifetime of the work and the values of the message.
type workContext struct {
	context.Context
	values context.Context
}

func (c *workContext) Value(key any) any {
	if v := c.Context.Value(key); v != nil {
		return v
	}
	return c.values.Value(key)
}

// WrapConsumerGroupHandler is called by watermill-kafka.
func (s *Subscriber) WrapConsumerGroupHandler(inner sarama.ConsumerGroupHandler) sarama.ConsumerGroupHandler {
	// It is called at each reconnect, which watermill-kafka repeats without a pause while the coordinator is down.
	time.Sleep(time.Until(s.connected.Add(500 * time.Millisecond)))
	s.connected = time.Now()
	return groupHandler{inner, s}
}

type groupHandler struct {
	inner sarama.ConsumerGroupHandler
	*Subscriber
}

func (h groupHandler) Setup(session sarama.ConsumerGroupSession) error {
	w := &work{}
	w.Context, w.end = context.WithCancel(context.Background())
	var stop context.CancelFunc
	w.stop, stop = context.WithCancel(h.closing)
	context.AfterFunc(session.Context(), stop)
	context.AfterFunc(w.stop, func() { time.AfterFunc(drainTimeout, w.end) })
	h.work.Store(w)
	h.log.Info("gained partitions", "topic", h.topic, "partitions", session.Claims()[h.topic])
	return h.inner.Setup(session)
}

func (h groupHandler) Cleanup(session sarama.ConsumerGroupSession) error {
	h.log.Info("lost partitions", "topic", h.topic, "partitions", session.Claims()[h.topic])
	return h.inner.Cleanup(session)
}

func (h groupHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	if claim.InitialOffset() == sarama.OffsetOldest {
		// Sarama only ever raises a mark, so one past the end would stay and later skip records.
		session.ResetOffset(claim.Topic(), claim.Partition(), 0, "")
	}
	w := h.work.Load()
	h.dealing.RLock()
	if w.stop.Err() == nil {
		l := lanes{inner: h.inner, session: session, claim: claim, most: lanesFor(len(session.Claims()[h.topic])), work: w.Context, from: h.From}
		l.run(w.stop)
	}
	h.dealing.RUnlock()
	if h.closing.Err() != nil {
		<-session.Context().Done() // returning sooner would start a new session
	}
	return nil
}
