package ledger

import "sluice/middleware/consumer"

// Handler returns the handler that applies events to the projection.
func (s *Store) Handler(name string) consumer.Handler[Event] {
	return consumer.Handler[Event]{
		Name:        name,
		HandleBatch: s.Apply,
		Decode:      func(r consumer.Record) (Event, error) { return Parse(r.Payload) },
		// The projection ignores an event whose key it has seen, so only such an event may be skipped as a copy.
		Key: func(e Event) consumer.Key { return consumer.KeyOf([]byte(e.Key)) },
	}
}
