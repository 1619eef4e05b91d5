package format

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/handlers/order"
)

func TestCount(t *testing.T) {
	assert.Equal(t, "0 orders", Count(0, "order"))
	assert.Equal(t, "1 order", Count(int64(1), "order"))
	assert.Equal(t, "1,200 dead letters", Count(1200, "dead letter"))
}

func TestMoneyHasItsCurrencysDecimals(t *testing.T) {
	var d order.Decimal
	require.NoError(t, d.UnmarshalJSON([]byte("1200.5")))
	for _, c := range []struct{ code, money, amount string }{
		{"USD", "$1,200.50", "1,200.50"},
		{"JPY", "¥1,201", "1,201"},
		{"ZZZ", "1200.5 ZZZ", "1200.5"},
	} {
		assert.Equal(t, c.money, Money(d, c.code))
		assert.Equal(t, c.amount, Amount(d, c.code))
	}
}
