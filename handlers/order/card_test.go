package order_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"sluice/handlers/order"
)

func TestFullCardNumbersAreFingerprinted(t *testing.T) {
	card := func(text string) string { return parse(t, `"customer":"a","price":1,"card":"`+text+`"`).Card }
	fingerprint := card("4242424242424242")
	assert.Regexp(t, `^fp_[0-9a-f]{32}$`, fingerprint)
	assert.Equal(t, fingerprint, card(" 4242 4242-4242\\u00a04242"))
	assert.NotEqual(t, fingerprint, card("378282246310005"))
	for _, notFull := range []string{"4242424242424241", "424242******4242", "42424242424", fingerprint} {
		assert.Equal(t, notFull, card(notFull))
	}
	other, _ := order.CardKey("another key").Protect("4242424242424242")
	assert.NotEqual(t, fingerprint, other)
}

func TestWithoutAKeyFullNumbersAreRefused(t *testing.T) {
	_, err := order.Intake{Currency: "USD"}.Parse([]byte(`{"customer":"a","price":1,"card":"4242424242424242"}`), now)
	assert.ErrorContains(t, err, "SLUICE_CARD_KEY")
	assert.NotContains(t, fmt.Sprint(err), "4242")
}

func TestScrubChangesOnlyCardNumbers(t *testing.T) {
	fingerprint, _ := intake.Cards.Protect("4242424242424242")
	for payload, want := range map[string]string{
		`{"card":"4242 4242 4242 4242", "price":-1}`:       `{"card":"FP", "price":-1}`,
		`{"card": 4242424242424242,"x":1}`:                 `{"card": "FP","x":1}`,
		`{"CARD":"4242424242424242`:                        `{"CARD":"FP`,
		`{"card":"\u0034242424242424242"}`:                 `{"card":"FP"}`,
		`{"c\u0061rd":"4242\t4242\n42424242"}`:             `{"c\u0061rd":"FP"}`,
		`"{\"card\":\"4242424242424242\"}"`:                `"{\"card\":\"FP\"}"`,
		`{"card":{"number":"4242424242424242"}}`:           `{"card":{"number":"FP"}}`,
		"{'card': '4242424242424242'}\xff\x00":             "{'card': 'FP'}\xff\x00",
		`{"id":"4242424242424242","card":"424242424242x"}`: `{"id":"4242424242424242","card":"424242424242x"}`,
	} {
		_, got := intake.Cards.Scrub(nil, []byte(payload))
		assert.Equal(t, strings.ReplaceAll(want, "FP", fingerprint), string(got))
	}
	key, _ := intake.Cards.Scrub([]byte("4242-4242-4242-4242"), []byte(`{"card":"4242424242424242"}`))
	assert.Equal(t, fingerprint, string(key))
}

func TestACardRemovedForLackOfAKeyIsNotScoredAsText(t *testing.T) {
	_, scrubbed := order.CardKey(nil).Scrub(nil, []byte(`{"customer":"a","price":1,"card":"4242424242424242"}`))
	assert.NotContains(t, string(scrubbed), "4242")
	_, err := intake.Parse(scrubbed, now)
	assert.ErrorContains(t, err, "edit it before a replay")
}
