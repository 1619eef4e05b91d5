// Package deadletter keeps the messages that handlers gave up on, with their
// exact bytes, and sends them back on request.
package deadletter

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"sluice/middleware/consumer"
)

// State says whether a dead letter still needs an operator.
type State string

// A replayed letter is open again if its handler fails again.
const (
	Open      State = "open"
	Replayed  State = "replayed"
	Discarded State = "discarded"
)

// Letter is a stored dead letter.
type Letter struct {
	ID        int64     `json:"id"`
	State     State     `json:"state" enum:"open,replayed,discarded"`
	Handler   string    `json:"handler"`
	Topic     string    `json:"topic"`
	Partition int32     `json:"partition"`
	Offset    int64     `json:"offset"`
	WrittenAt time.Time `json:"written_at" db:"written_at" doc:"The record's timestamp."`
	OrderID   string    `json:"order_id,omitempty" db:"order_id"`
	Error     string    `json:"error" doc:"The latest failure."`
	Cause     string    `json:"cause" doc:"The error without the parts that vary."`
	Attempts  int       `json:"attempts"`
	FailedAt  time.Time `json:"failed_at" db:"failed_at"`
	Replays   int       `json:"replays"`
	Key       []byte    `json:"key_base64"`
	Headers   Headers   `json:"headers"`
	Payload   []byte    `json:"payload_base64" doc:"The record's value as it first arrived."`
	Edited    []byte    `json:"edited_payload_base64,omitempty" db:"edited_payload" doc:"The latest edit, which replays send."`
	Erased    bool      `json:"erased,omitzero" required:"false" doc:"Its content is gone, and it cannot be replayed."`
	History   []Event   `json:"history,omitempty" db:"-" doc:"Only when one letter is asked for."`
}

const letterColumns = `id, state, handler, topic, partition, "offset", written_at, coalesce(order_id, '') AS order_id,
	error, cause, attempts, failed_at, replays, key, headers, payload, edited_payload, erased`

// AboutOrder returns the id of the order that the letter holds, or that it holds an event about, or "".
// OrderID is set only in the first case, where it means that the order has no verdict.
func (l Letter) AboutOrder() string {
	if l.OrderID != "" {
		return l.OrderID
	}
	var event struct {
		ID    string `json:"event_id"`
		Order struct {
			ID string `json:"id"`
		} `json:"order"`
	}
	if json.Unmarshal(l.Payload, &event) != nil || event.ID == "" {
		return ""
	}
	return event.Order.ID
}

// Event is one step in a letter's history.
type Event struct {
	Kind   string    `json:"kind" enum:"failed,replayed,discarded"`
	At     time.Time `json:"at"`
	Error  string    `json:"error,omitempty"`
	Edited bool      `json:"edited,omitempty"`
}

// Ref points from an order to its dead letter.
type Ref struct {
	ID    int64  `json:"id"`
	Error string `json:"error"`
	State State  `json:"state" enum:"open,replayed,discarded"`
}

// Headers are a record's own headers.
type Headers []consumer.Header

// Scan implements sql.Scanner.
func (h *Headers) Scan(column any) error { return json.Unmarshal(fmt.Appendf(nil, "%s", column), h) }

var varyingParts = regexp.MustCompile(
	`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)'|\b[0-9a-f]{8}-[0-9a-f-]{27}\b|\b0x[0-9a-f]+\b|\bbyte \d+|\b\d{5,}\b`)

// causeOf leaves out the quoted values, ids and positions in an error's first
// line, so that letters which failed alike group together.
func causeOf(errorText string) string {
	line, _, _ := strings.Cut(errorText, "\n")
	return varyingParts.ReplaceAllString(line, "…")
}
