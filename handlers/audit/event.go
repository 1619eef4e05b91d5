// Package audit records who changed what. An event goes to the outbox in the
// transaction of its change, and a worker copies it to an append-only trail.
package audit

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/middleware/consumer"
	"sluice/middleware/outbox"
	"sluice/middleware/postgres"
)

// OutboxTopic is the placeholder for the audit topic in the outbox. No real topic can have the name.
const OutboxTopic = "@audit"

// Anonymous is the actor of a request that names none.
const Anonymous = "anonymous"

// Bounds that keep the event of a bulk call far below Kafka's limit.
const (
	maxSubjects  = 200
	maxNameBytes = 600
)

// Event is one entry of the trail.
type Event struct {
	ID       string         `json:"id"`
	At       time.Time      `json:"at"`
	Actor    string         `json:"actor"`
	Action   string         `json:"action" example:"wallet.transfer"`
	Subjects []string       `json:"subjects" nullable:"false" doc:"What it was done to, each as kind:id."`
	More     int            `json:"more_subjects,omitzero" required:"false" doc:"How many subjects of a bulk call are not named."`
	Detail   jsontext.Value `json:"detail" doc:"Depends on the action."`
	// Unlisted keeps it out of the trail: only a repair reads it.
	Unlisted bool `json:"unlisted,omitzero" hidden:"true"`
}

func (e Event) check() error {
	if e.ID == "" || e.At.IsZero() || e.Actor == "" || e.Action == "" {
		return errors.New("an audit event needs id, at, actor and action")
	}
	return nil
}

// Identity implements consumer.Identified.
func (e Event) Identity() string { return e.ID }

// Change describes an action, for Record to make an Event of.
type Change struct {
	// Actor is the context's, unless given.
	Actor    string
	Action   string
	Subjects []string
	// Detail is written as JSON.
	Detail any
	// Items is a slice of what a repair needs to make the change again. It is written as JSON to the
	// topic, which keeps it for ever, so text that an erasure removes must be Encrypted.
	Items any
	// Unlisted is for a change that is too common for the trail.
	Unlisted bool
}

type actorKey struct{}

// WithActor returns a context whose changes are attributed to actor.
func WithActor(ctx context.Context, actor string) context.Context {
	return context.WithValue(ctx, actorKey{}, actor)
}

// ActorOf returns the context's actor, or fallback if it has none.
func ActorOf(ctx context.Context, fallback string) string {
	if actor, _ := ctx.Value(actorKey{}).(string); actor != "" {
		return actor
	}
	return fallback
}

// Record queues an event for each change, as part of tx.
func Record(ctx context.Context, tx *sqlx.Tx, changes ...Change) error {
	var messages []Message
	now := time.Now().UTC().Truncate(time.Microsecond)
	for _, c := range changes {
		e, err := c.event(ctx, now)
		if err != nil {
			return err
		}
		parts, err := messagesOf(e, c.Items)
		if err != nil {
			return err
		}
		messages = append(messages, parts...)
	}
	if len(messages) == 0 {
		return nil
	}
	queued := make([]*message.Message, len(messages))
	for i, m := range messages {
		payload, err := json.Marshal(m)
		if err != nil {
			return err
		}
		queued[i] = consumer.NewMessage(ctx, m.ID, payload)
	}
	if err := markApplied(ctx, tx, messages, nil); err != nil {
		return err
	}
	return outbox.Add(tx, OutboxTopic, queued...)
}

func (c Change) event(ctx context.Context, now time.Time) (e Event, err error) {
	e = Event{
		ID: order.NewID(), At: now, Actor: postgres.CleanText(cmp.Or(c.Actor, ActorOf(ctx, Anonymous)), maxNameBytes),
		Action: c.Action, More: max(0, len(c.Subjects)-maxSubjects), Unlisted: c.Unlisted,
	}
	for _, subject := range c.Subjects[:len(c.Subjects)-e.More] {
		e.Subjects = append(e.Subjects, postgres.CleanText(subject, maxNameBytes))
	}
	e.Detail, err = json.Marshal(c.Detail)
	return e, err
}
