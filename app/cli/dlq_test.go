package cli

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/handlers/deadletter"
	"sluice/handlers/order"
)

func TestShowNamesTheOrderThatALetterIsAbout(t *testing.T) {
	show := func(l deadletter.Letter) string {
		var out strings.Builder
		require.NoError(t, showLetter(&out, l))
		return out.String()
	}
	var scored order.Scored
	scored.ID = "o1"
	event, err := json.Marshal(order.Event{ID: "e1", Order: &scored})
	require.NoError(t, err)

	assert.Regexp(t, `\nOrder +o1\n`, show(deadletter.Letter{Payload: event}))
	assert.Regexp(t, `\nOrder +o2\n`, show(deadletter.Letter{OrderID: "o2", Payload: []byte("not JSON")}))
	for _, payload := range []string{"", "not JSON", `{"order":{"id":"of another system"}}`, `{"event_id":"e1","order":null}`} {
		assert.NotContains(t, show(deadletter.Letter{Payload: []byte(payload)}), "\nOrder", payload)
	}
}
