// Package consumer is what a handler is written against: the Handler itself, its records, and Emit.
package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/go-json-experiment/json"
	"github.com/jmoiron/sqlx"
)

// Handler handles the messages of one topic. Those with the same Kafka key come
// one at a time and in order; the others come concurrently.
type Handler[T any] struct {
	// Name shows in metrics and dead letters, and routes replays.
	Name  string
	Topic string

	// Handle may see a value again after a crash or a rewind, and must then do no harm.
	Handle func(context.Context, T) error
	// HandleBatch, set instead of Handle, gets the values that are waiting, oldest first. No other
	// call has a value with one of their Kafka keys meanwhile. After an error they all come again,
	// in halves unless it is an Outage. With a BatchError, only those that it names do.
	HandleBatch func(context.Context, []T) error
	// MaxBatch is the most values in one call of HandleBatch: by default, 1,024.
	MaxBatch int
	// HandleTx, set instead of Handle, takes effect once for each Key: what it
	// writes and emits commits together with a mark that the value was handled.
	HandleTx func(context.Context, *sqlx.Tx, T) error
	// Undo, if set, takes back the unfinished work of a value that is given up on.
	Undo func(context.Context, T) error
	// Emits lists the topics that the handler may Emit to.
	Emits []string

	// Group is the consumer group: by default, one of the handler's own.
	Group string
	// Role says which processes run the handler: by default, a role of its own name.
	Role Role
	// Decode turns a record into a value: by default, from JSON. Its errors are
	// permanent, unless marked as an Outage.
	Decode func(Record) (T, error)
	// Key is the same for two values that need handling only once. By default
	// those are values of one Identity, or else deliveries of the very same record.
	Key func(T) Key
	// Middleware wraps each attempt, outermost first, inside Sluice's own.
	Middleware []message.HandlerMiddleware

	// Start runs once in each process, before the first message.
	Start func(context.Context) error
	// From keeps the handler out of its group for as long as it returns the zero
	// time. Records written before the time that it then returns are skipped.
	From func(context.Context) (time.Time, error)
	// Chores run in the background of each process that runs the handler.
	Chores []Chore
}

// Role is a part of the work that a process can take on.
type Role string

// Chore is background work that is done again after each pause, whatever came of it.
// One that keeps failing, or hangs, is listed as stuck.
type Chore struct {
	// Name completes "cannot …" in the log, and is shown by /ready.
	Name  string
	Pause time.Duration
	Do    func(context.Context) error
	// Retry is the pause after a failure: by default, Pause.
	Retry time.Duration
	// Patience is how long Do may run before it counts as hanging: by default
	// Pause, but at least a minute and at most an hour. Do is not interrupted.
	Patience time.Duration
}

var (
	// A name has no dot, so that no group can be taken for another's replays.
	handlerName = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,63}$`)
	topicName   = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)
)

// Check says what is wrong with the handler.
func (h *Handler[T]) Check() error {
	const nameRule = "must be up to 64 lower-case letters, digits, dashes and underscores, starting with a letter"
	switch {
	case !handlerName.MatchString(h.Name):
		return errors.New("its Name " + nameRule)
	case h.Role != "" && !handlerName.MatchString(string(h.Role)):
		return errors.New("its Role " + nameRule)
	case h.handleFuncs() != 1:
		return errors.New("it needs one of Handle, HandleBatch and HandleTx")
	case h.MaxBatch != 0 && h.HandleBatch == nil:
		return errors.New("its MaxBatch needs HandleBatch")
	case h.MaxBatch < 0 || h.MaxBatch > LargestBatch:
		return fmt.Errorf("its MaxBatch must be from 1 to %d", LargestBatch)
	case h.Topic == "":
		return errors.New("it needs a Topic")
	}
	for _, topic := range append([]string{h.Topic}, h.Emits...) {
		if !topicName.MatchString(topic) {
			return fmt.Errorf("the topic %q must be up to 249 letters, digits, dots, dashes and underscores", topic)
		}
	}
	for _, c := range h.Chores {
		if c.Do == nil || c.Pause <= 0 {
			return fmt.Errorf("the chore %q needs Do and a Pause", c.Name)
		}
		if c.Retry < 0 || c.Patience < 0 {
			return fmt.Errorf("the chore %q has a negative Retry or Patience", c.Name)
		}
	}
	return nil
}

// DecodeJSON is the default Decode.
func DecodeJSON[T any](r Record) (value T, err error) {
	err = json.Unmarshal(r.Payload, &value)
	return value, err
}

func (h *Handler[T]) handleFuncs() (n int) {
	for _, set := range []bool{h.Handle != nil, h.HandleBatch != nil, h.HandleTx != nil} {
		if set {
			n++
		}
	}
	return n
}

// BatchSize is the most records that one of the handler's messages may carry.
func (h *Handler[T]) BatchSize() int {
	if h.HandleBatch == nil {
		return 1
	}
	return cmp.Or(h.MaxBatch, DefaultMaxBatch)
}
