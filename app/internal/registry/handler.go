package registry

import (
	"cmp"
	"context"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"sluice/app/internal/config"
	"sluice/middleware"
	"sluice/middleware/consumer"
)

// Spec says what a handler reads and writes, and which processes run it.
type Spec struct {
	Name  string
	Role  consumer.Role
	Topic string // empty if the handler reads a queue
	Group string
	Emits []string
	From  func(context.Context) (time.Time, error)
}

// Groups lists the consumer groups that the handler joins: its own, and the one for its replays.
func (s Spec) Groups() []string {
	if s.Name == string(config.RoleDeadLetters) {
		return []string{s.Group} // it makes no dead letters, and so has no replays
	}
	return []string{s.Group, s.Group + config.ReplaysSuffix}
}

// Handler is a consumer.Handler without its type parameter, and with its defaults filled in.
type Handler struct {
	Spec
	Start      func(context.Context) error
	Chores     []consumer.Chore
	MaxBatch   int
	UsesOutbox bool
	// Queue, if set, is read in place of a Kafka topic.
	Queue *Queue
	// AddTo puts the handler on a router, inside all middleware.
	AddTo func(*message.Router, middleware.Policy, middleware.Route) (*message.Handler, error)
}

// Queue is a source of messages outside Kafka.
type Queue struct {
	Name       string
	Subscriber message.Subscriber
}

// NewHandler fills in the defaults of h.
func NewHandler[T any](topics config.Topics, h consumer.Handler[T]) Handler {
	if h.Decode == nil {
		h.Decode = consumer.DecodeJSON[T]
	}
	ownRole := consumer.Role(h.Name)
	return Handler{
		Spec: Spec{
			Name: h.Name, Role: cmp.Or(h.Role, ownRole), Topic: h.Topic, Group: cmp.Or(h.Group, topics.GroupOf(ownRole)),
			Emits: h.Emits, From: h.From,
		},
		Start:      h.Start,
		Chores:     h.Chores,
		MaxBatch:   h.BatchSize(),
		UsesOutbox: h.HandleTx != nil && len(h.Emits) > 0,
		AddTo: func(router *message.Router, p middleware.Policy, r middleware.Route) (*message.Handler, error) {
			return middleware.AddHandler(router, p, r, h)
		},
	}
}
