package order_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/handlers/order"
)

func TestAPartialEventKeepsItsOrderAsItWasWritten(t *testing.T) {
	const written = `{"id":"a", "customer":"c","quantity":2,"price":1.50,"currency":"USD","reasons":[{}],"scored_at":"2025-01-01T00:00:00Z"}`
	for _, event := range []string{
		`{"event_id":"e","type":"order.scored","order":` + written + `}`,
		` { "order" :` + "\n\t" + written + ` , "type":"order.scored", "event_id":"e" } `,
	} {
		e, err := order.ReadPartialEvent([]byte(event))
		require.NoError(t, err)
		assert.Equal(t, written, string(e.OrderJSON))
		assert.Equal(t, "3", e.Order.Amount().String())
		assert.True(t, e.Live())
	}
}

func TestOnlyAnEventOfAKnownTypeNeedsAnOrder(t *testing.T) {
	for _, rest := range []string{`"order":{"price":[]},`, `"order":null,`, `"order":7,`, `"payment":"x",`, ``} {
		e, err := order.ReadPartialEvent([]byte(`{` + rest + `"event_id":"e","type":"order.shipped"}`))
		require.NoError(t, err, rest)
		assert.False(t, e.Live(), rest)

		_, err = order.ReadPartialEvent([]byte(`{` + rest + `"event_id":"e","type":"order.scored"}`))
		assert.Error(t, err, rest)
	}
	_, err := order.ReadPartialEvent([]byte(`{"type":"order.shipped","order":{`))
	assert.ErrorContains(t, err, "not an event")
}
