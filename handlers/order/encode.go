package order

import (
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Every order is encoded at least twice on the hot path, so these append
// straight to a buffer. A test checks that they agree with the struct tags.

// AppendJSON appends the order as it is written to Kafka.
func (o *Order) AppendJSON(b []byte) []byte { return append(o.appendOpen(b), '}') }

// appendOpen appends the order without its closing brace.
func (o *Order) appendOpen(b []byte) []byte {
	start := len(b)
	for _, f := range fields {
		if f.text == nil {
			b = f.encode(o, b)
		} else if text := f.Get(o); text != "" || f.NotNull {
			b = append(append(append(b, `,"`...), f.Name...), `":`...)
			b = appendString(b, text)
		}
	}
	b[start] = '{' // in place of the first member's comma
	if !o.ArrivedAt.IsZero() {
		b = appendTime(append(b, `,"arrived_at":`...), o.ArrivedAt)
	}
	return appendString(append(b, `,"status":`...), string(o.Status))
}

func encodeQuantity(o *Order, b []byte) []byte {
	return strconv.AppendInt(append(b, `,"quantity":`...), o.Quantity, 10)
}

func encodePrice(o *Order, b []byte) []byte { return o.Price.AppendJSON(append(b, `,"price":`...)) }

func encodeAttributes(o *Order, b []byte) []byte {
	if len(o.Attributes) == 0 {
		return b
	}
	return o.Attributes.AppendJSON(append(b, `,"attributes":`...))
}

func encodeHistory(o *Order, b []byte) []byte {
	if !o.History {
		return b
	}
	return append(b, `,"history":true`...)
}

func encodeCreatedAt(o *Order, b []byte) []byte {
	return appendTime(append(b, `,"created_at":`...), o.CreatedAt)
}

// AppendJSON appends the order with its verdict.
func (s *Scored) AppendJSON(b []byte) []byte {
	b = s.appendOpen(b)
	b = appendString(append(b, `,"verdict":`...), string(s.Verdict))
	b = strconv.AppendInt(append(b, `,"score":`...), s.Score, 10)
	b = s.Reasons.AppendJSON(append(b, `,"reasons":`...))
	b = s.Features.AppendJSON(append(b, `,"features":`...))
	if len(s.Shadow) > 0 {
		b = s.Shadow.AppendJSON(append(b, `,"shadow":`...))
	}
	b = strconv.AppendInt(append(b, `,"rules_version":`...), s.RulesVersion, 10)
	b = appendTime(append(b, `,"scored_at":`...), s.ScoredAt)
	if r := s.Review; r != nil {
		b = appendString(append(b, `,"review":{"decision":`...), r.Decision)
		b = appendString(append(b, `,"by":`...), r.By)
		b = appendTime(append(b, `,"at":`...), r.At)
		b = append(appendOptional(b, `,"note":`, r.Note), '}')
	}
	return append(b, '}')
}

// AppendJSON appends the list, which is [] when no rule fired.
func (rs Reasons) AppendJSON(b []byte) []byte {
	b = append(b, '[')
	for i, r := range rs {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendString(append(b, `{"rule":`...), r.Rule)
		b = strconv.AppendInt(append(b, `,"points":`...), r.Points, 10)
		b = appendOptional(b, `,"action":`, r.Action)
		b = appendString(append(b, `,"reason":`...), r.Reason)
		b = append(r.Values.AppendJSON(append(b, `,"values":`...)), '}')
	}
	return append(b, ']')
}

// AppendJSON appends an event of the decided topic.
func (e *Event) AppendJSON(b []byte) []byte {
	b = appendString(append(b, `{"event_id":`...), e.ID)
	b = appendString(append(b, `,"type":`...), e.Type)
	b = strconv.AppendInt(append(b, `,"sequence":`...), e.Sequence, 10)
	return append(e.Order.AppendJSON(append(b, `,"order":`...)), '}')
}

func appendString(b []byte, s string) []byte {
	b, _ = jsontext.AppendQuote(b, s) // bad UTF-8 is written as U+FFFD
	return b
}

func appendOptional(b []byte, name, s string) []byte {
	if s == "" {
		return b
	}
	return appendString(append(b, name...), s)
}

func appendTime(b []byte, t time.Time) []byte {
	return append(t.UTC().AppendFormat(append(b, '"'), time.RFC3339Nano), '"')
}
