package audit

import (
	"bytes"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"sluice/handlers/order"
)

// maxItemBytes bounds the items of one message, and so keeps it far below Kafka's limit.
const maxItemBytes = 128 << 10

// Message is a record of the audit topic: an event, with what a repair needs to make its change again.
type Message struct {
	Event
	// Tracked says that the event's id was stored with its change. The first release stored no ids, and sent no items.
	Tracked bool             `json:"tracked,omitzero"`
	Items   []jsontext.Value `json:"items,omitzero"`
}

// ReadMessage reports false for a record that Sluice cannot have written.
func ReadMessage(payload []byte) (m Message, ok bool) {
	if json.Unmarshal(payload, &m) != nil || m.check() != nil {
		return m, false
	}
	canonicalID := uuid.Validate(m.ID) == nil && len(m.ID) == len(uuid.Nil.String())
	storable := m.Tracked || !bytes.Contains(payload, []byte(`\u0000`)) // PostgreSQL refuses NUL in text
	return m, canonicalID && storable
}

// ItemsOf decodes what the change gave as its Items.
func ItemsOf[T any](m Message) ([]T, error) {
	items := make([]T, len(m.Items))
	for i, item := range m.Items {
		if err := json.Unmarshal(item, &items[i]); err != nil {
			return nil, err
		}
	}
	return items, nil
}

// messagesOf returns the event's message, and unlisted ones for the items that do not fit in it.
func messagesOf(e Event, items any) ([]Message, error) {
	encoded, err := json.Marshal(items)
	if err != nil {
		return nil, err
	}
	var each []jsontext.Value
	if err := json.Unmarshal(encoded, &each); err != nil {
		return nil, err
	}
	messages, size := []Message{{Event: e, Tracked: true}}, 0
	for _, item := range each {
		if size+len(item) > maxItemBytes {
			more := Event{ID: order.NewID(), At: e.At, Actor: e.Actor, Action: e.Action, Unlisted: true}
			messages = append(messages, Message{Event: more, Tracked: true})
			size = 0
		}
		last := &messages[len(messages)-1]
		last.Items = append(last.Items, item)
		size += len(item)
	}
	return messages, nil
}
