package app

import (
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/go-json-experiment/json"

	"sluice/middleware"
)

type (
	// Handler handles the messages of one topic, one at a time.
	Handler[T any] = middleware.Handler[T]
	// Record is a message before it is decoded.
	Record = middleware.Record
)

// Permanent marks an error that trying again cannot mend. The message becomes
// a dead letter at once.
func Permanent(err error) error { return middleware.Permanent(err) }

// registration is a Handler without its type.
type registration struct {
	name, topic, group string
	wrap               func(middleware.Stack) (message.HandlerFunc, error)
}

// Register adds a handler, to start with Run. It needs a Name, a Topic and
// Handle. By default it has a group of its own and decodes JSON.
func Register[T any](a *App, h Handler[T]) {
	if h.Group == "" {
		h.Group = a.cfg.Group + "." + h.Name
	}
	if h.Decode == nil {
		h.Decode = func(r Record) (value T, err error) {
			err = json.Unmarshal(r.Payload, &value)
			return value, err
		}
	}
	a.handlers = append(a.handlers, registration{h.Name, h.Topic, h.Group, func(s middleware.Stack) (message.HandlerFunc, error) {
		return middleware.Wrap(s, h)
	}})
}
