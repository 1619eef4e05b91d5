package order_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/handlers/order"
)

func TestANoticeKeepsItsOrderAsItWasWritten(t *testing.T) {
	const written = `{"id":"a", "customer":"c","quantity":2,"price":1.50,"currency":"USD","reasons":[{}],"scored_at":"2025-01-01T00:00:00Z"}`
	for _, event := range []string{
		`{"event_id":"e","type":"order.scored","order":` + written + `}`,
		` { "order" :` + "\n\t" + written + ` , "type":"order.scored", "event_id":"e" } `,
	} {
		n, err := order.ReadNotice([]byte(event))
		require.NoError(t, err)
		assert.Equal(t, written, string(n.OrderJSON))
		assert.Equal(t, "3", n.Order.Amount().String())
		assert.True(t, n.Live())
	}
}

func TestOnlyAnEventOfAKnownTypeNeedsAnOrder(t *testing.T) {
	for _, rest := range []string{`"order":{"price":[]},`, `"order":null,`, `"order":7,`, `"payment":"x",`, ``} {
		n, err := order.ReadNotice([]byte(`{` + rest + `"event_id":"e","type":"order.shipped"}`))
		require.NoError(t, err, rest)
		assert.False(t, n.Live(), rest)

		_, err = order.ReadNotice([]byte(`{` + rest + `"event_id":"e","type":"order.scored"}`))
		assert.Error(t, err, rest)
	}
	_, err := order.ReadNotice([]byte(`{"type":"order.shipped","order":{`))
	assert.ErrorContains(t, err, "not an event")
}
