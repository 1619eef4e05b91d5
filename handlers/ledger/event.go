// Package ledger keeps a projection of another system's orders, from its events.
package ledger

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"sluice/handlers/order"
)

// The event types, which are also the routing keys.
const (
	Created  = "order.created"
	Canceled = "order.canceled"
)

const maxTextBytes = 512

// Event is one change to an order.
type Event struct {
	Key        string
	Type       string
	OccurredAt time.Time
	Payload    Fields
}

// Fields are those of order.created. A cancel has only the id.
type Fields struct {
	OrderID           string `json:"order_id" db:"order_id"`
	UserID            string `json:"user_id,omitempty" db:"user_id"`
	Side              string `json:"side,omitempty" enum:"buy,sell"`
	BaseAssetCode     string `json:"base_asset_code,omitempty" db:"base_asset_code"`
	QuoteAssetCode    string `json:"quote_asset_code,omitempty" db:"quote_asset_code"`
	ReservedAssetCode string `json:"reserved_asset_code,omitempty" db:"reserved_asset_code"`
	ReservedAmount    string `json:"reserved_amount,omitempty" db:"reserved_amount" doc:"Exactly as it was sent."`
}

var decimal = regexp.MustCompile(`^[0-9]+(\.[0-9]+)?$`)

// Parse reads an event, and names all that is wrong with it. It ignores fields that it does not know.
func Parse(body []byte) (Event, error) {
	var raw struct {
		Key        string `json:"event_key"`
		Type       string `json:"event_type"`
		OccurredAt string `json:"occurred_at"`
		Payload    Fields `json:"payload"`
	}
	if err := json.Unmarshal(body, &raw); err != nil {
		if wrong, ok := errors.AsType[*json.SemanticError](err); ok && wrong.GoType == reflect.TypeFor[string]() {
			field := strings.Join(slices.Collect(wrong.JSONPointer.Tokens()), ".")
			return Event{}, order.Invalid{{Field: field, Message: "must be a string"}}
		}
		return Event{}, fmt.Errorf("not a ledger event: %w", err)
	}
	var problems order.Invalid
	need := func(ok bool, field, message string) {
		if !ok {
			problems = append(problems, order.FieldError{Field: field, Message: message})
		}
	}
	text := func(field, value string) {
		need(strings.TrimSpace(value) != "", field, "is required")
		need(len(value) <= maxTextBytes && !strings.Contains(value, "\x00"), field, "must be at most 512 bytes, with no NUL character")
	}
	at, err := time.Parse(time.RFC3339Nano, raw.OccurredAt)
	e, p := Event{raw.Key, raw.Type, at, Fields{OrderID: raw.Payload.OrderID}}, raw.Payload
	text("event_key", e.Key)
	need(e.Type == Created || e.Type == Canceled, "event_type", "must be order.created or order.canceled")
	need(err == nil, "occurred_at", "must be an RFC 3339 time")
	text("payload.order_id", p.OrderID)
	if e.Type == Created {
		e.Payload = p
		text("payload.user_id", p.UserID)
		need(p.Side == "buy" || p.Side == "sell", "payload.side", "must be buy or sell")
		text("payload.base_asset_code", p.BaseAssetCode)
		text("payload.quote_asset_code", p.QuoteAssetCode)
		text("payload.reserved_asset_code", p.ReservedAssetCode)
		isDecimal := len(p.ReservedAmount) <= maxTextBytes && decimal.MatchString(p.ReservedAmount)
		need(isDecimal, "payload.reserved_amount", "must be a decimal string such as 20.000")
	}
	if problems != nil {
		return Event{}, problems
	}
	return e, nil
}
