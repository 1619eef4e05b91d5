package ledger

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnInvalidEventNamesTheFieldAtFault(t *testing.T) {
	const head = `{"event_key":"e","event_type":"order.canceled","occurred_at":"2026-03-01T12:05:00Z",`
	for rest, want := range map[string]string{
		`"payload":{"order_id":"o","reserved_amount":20}}`: "payload.reserved_amount must be a string",
		`"payload":{"order_id":" "}}`:                      "payload.order_id is required",
		`"payload":`:                                       "not a ledger event",
	} {
		_, err := Parse([]byte(head + rest))
		assert.ErrorContains(t, err, want)
	}
}
