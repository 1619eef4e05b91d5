package order_test

import (
	"fmt"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"sluice/handlers/order"
)

const (
	visa = "4111111111111111"
	// token fails the Luhn check, so it is also a mistyped card number.
	token = "4111111111111112"
)

var keyless = order.Validator{Currency: "USD"}

func fingerprintOf(number string) string {
	fingerprint, _ := validator.Cards.Protect(number)
	return fingerprint
}

func cardOf(in order.Validator, text string) (string, error) {
	quoted, _ := json.Marshal(text)
	o, err := in.Parse([]byte(`{"customer":"a","price":1,"card":`+string(quoted)+`}`), now)
	if err != nil {
		return "", err
	}
	return o.Card, nil
}

func TestEverySpellingOfACardNumberHasOneFingerprint(t *testing.T) {
	for number, spellings := range map[string][]string{
		visa: {
			" 4111 1111-1111\u00a01111", "4111.1111.1111.1111", "4111/1111/1111/1111", "4111_1111_1111_1111", "4111*1111*1111*1111",
			"4111111111111111|12|29|123", "4111 1111 1111 1111 12/29", "12/29 4111111111111111", "4111111111111111|123",
			"4111111111111111.0", "4.111111111111111E+15", "４１１１１１１１１１１１１１１１", "٤١١١١١١١١١١١١١١١", "4111\u200b111111111111",
			"'4111111111111111", "Visa 4111 1111 1111 1111", "%B4111111111111111^DOE/JOHN^2912101?", "4111111111111111D29121010000000000",
			`{"number":"4111111111111111","cvc":"123"}`, "4111%201111%201111%201111",
		},
		"378282246310005":     {"3782.822463.10005", "378282246310005.0", "378282246310005|1|29"},
		"4111111111111111110": {"4111.1111.1111.1111.110"},
	} {
		assert.Regexp(t, `^fp_[0-9a-f]{32}$`, fingerprintOf(number))
		for _, spelling := range spellings {
			card, err := cardOf(validator, spelling)
			assert.NoError(t, err, spelling)
			assert.Equal(t, fingerprintOf(number), card, spelling)
			_, err = cardOf(keyless, spelling)
			assert.ErrorContains(t, err, "SLUICE_CARD_KEY", spelling)
			assert.NotRegexp(t, `\d{4}`, fmt.Sprint(err))
		}
	}
	other, _ := order.CardKey("another key").Protect(visa)
	assert.NotEqual(t, fingerprintOf(visa), other)
}

func TestAMistypedCardNumberIsFingerprinted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		number := rapid.SampledFrom([]string{visa, "5555555555554444", "378282246310005"}).Draw(t, "number")
		at := rapid.IntRange(0, len(number)-1).Draw(t, "place")
		typo := rapid.StringMatching(`[0-9]?|[0-9]`+number[at:at+1]).Draw(t, "typed")
		tail := rapid.SampledFrom([]string{"", ".0", "|12|29|123", "|12|2029|123|Jo Doe"}).Draw(t, "tail")
		card, err := cardOf(validator, number[:at]+typo+number[at+1:]+tail)
		require.NoError(t, err)
		require.True(t, order.IsFingerprint(card), card)
	})
	for _, text := range []string{"4111 1111 1111 111l", "41111111111111111229123"} {
		assert.True(t, order.IsFingerprint(fingerprintOf(text)), text)
	}
}

func TestMasksAndOtherTokensStay(t *testing.T) {
	for _, text := range []string{
		"424242******4242", "42424242****4242", "4242 42XX XXXX 4242 12/29", "424242…4242|12|2029", "424242...4242|12|2029", "411111111111****",
		"•••• •••• •••• 4242", "42424242424", "tok_" + token, "9501234567890123456789", "9900000000000001", "123456789013",
		fingerprintOf(visa),
		"41111111-1111-1111-8abc-0123456789ab", "ab4111111111111111cdef0123456789",
	} {
		for _, in := range []order.Validator{validator, keyless} {
			card, err := cardOf(in, text)
			assert.NoError(t, err)
			assert.Equal(t, text, card)
		}
	}
}

func TestNumericTokensKeepApartAndNeedNoKey(t *testing.T) {
	seen := map[string]bool{}
	for _, text := range []string{token, "5100000000000001", "6000000000001", "shop-1 " + token, "shop-2 " + token} {
		card, err := cardOf(keyless, text)
		assert.NoError(t, err)
		assert.Equal(t, text, card)
		seen[fingerprintOf(text)] = true
	}
	assert.Len(t, seen, 5)
}

func TestTheCardsNumberIsReplacedAllOverTheOrder(t *testing.T) {
	for _, c := range []struct{ sent, want string }{
		{
			`"card":"N|12|29|123","customer":"N","email":"N@example.com","product":"for 4111 1111 1111 1111.","device":"N|12|29|123",` +
				`"attributes":{"a":N,"N":true,"ref":"4242424242424242"}`,
			`"customer":"FP","product":"for FP.","card":"FP","email":"FP@example.com",` +
				`"device":"FP","attributes":{"a":"FP","FP":true,"ref":"4242424242424242"}`,
		},
		{`"customer":"N","card":"tok","attributes":{"card_number":"N"}`, `"customer":"FP","card":"tok","attributes":{"card_number":"FP"}`},
		{
			`"customer":"a","attributes":{"billingCardNo":N,"PAN":"N","cc_num":"N.0"}`,
			`"customer":"a","attributes":{"billingCardNo":"FP","PAN":"FP","cc_num":"FP"}`,
		},
		{`"customer":"N","card":"FP"`, `"customer":"FP","card":"FP"`},
		{
			`"id":"N","customer":"N","attributes":{"loyalty_card":"N","japan":N,"ref":N}`,
			`"id":"N","customer":"N","attributes":{"loyalty_card":"N","japan":N,"ref":N}`,
		},
	} {
		fill := strings.NewReplacer("PAN", "PAN", "No", "No", "N", visa, "FP", fingerprintOf(visa)).Replace
		o := parse(t, `"price":1,`+fill(c.sent))
		rest := `"quantity":1,"price":1,"currency":"USD","created_at":"2026-03-01T12:00:00Z","status":"placed"`
		assert.JSONEq(t, `{"id":"",`+rest+`,`+fill(c.want)+`}`, string(o.AppendJSON(nil)), c.sent)
		again, err := order.Validator{Cards: validator.Cards, Record: true}.Parse(o.AppendJSON(nil), now)
		require.NoError(t, err)
		assert.Equal(t, o.Hash(), again.Hashed().Hash, "a worker reads what the API wrote")
		assert.Equal(t, o.Hash(), o.Hashed().Hash, "no stored hash covers the number")
	}
}

func TestErrorsNeverQuoteACardNumber(t *testing.T) {
	for members, want := range map[string]string{
		`"id":"o-N","card":"N"`:      "id must not hold the card's number",
		`"N":1`:                      "…1111 is not a field",
		`"attributes":{"N":1,"N":2}`: `has the field "…1111" twice`,
	} {
		_, err := validator.Parse([]byte(`{"customer":"a","price":1,`+strings.ReplaceAll(members, "N", visa)+`}`), now)
		assert.ErrorContains(t, err, want)
	}
	_, err := keyless.Parse([]byte(`{"customer":"a","price":1,"attributes":{"card_number":`+visa+`}}`), now)
	assert.ErrorContains(t, err, "attributes.card_number is a full card number")
}

func TestScrubChangesOnlyCardNumbers(t *testing.T) {
	for payload, want := range map[string]string{
		`{"card":"4111 1111 1111 1111", "price":-1}`:                    `{"card":"FP", "price":-1}`,
		`{"card": N,"x":1}`:                                             `{"card": "FP","x":1}`,
		`{"customer":N.0,"card":[N]}`:                                   `{"customer":"FP","card":["FP"]}`,
		`{"CARD":"N`:                                                    `{"CARD":"FP`,
		`{"card":"\u0034111111111111111"}`:                              `{"card":"FP"}`,
		`{"c\u0061rd":"4111\t1111\n11111111"}`:                          `{"c\u0061rd":"FP"}`,
		`{"card":"\uff14111.1111.1111.1111|12|29|123"}`:                 `{"card":"FP"}`,
		`"{\"card\":\"N\"}"`:                                            `"{\"card\":\"FP\"}"`,
		`{"card":{"brand":"visa","exp":{"y":29},"pan":"N"},"to":"x:N"}`: `{"card":{"brand":"visa","exp":{"y":29},"pan":"FP"},"to":"x:FP"}`,
		`{"attributes":{"card_number":"N"},"customer":"N"}`:             `{"attributes":{"card_number":"FP"},"customer":"FP"}`,
		`{"card":"FP","customer":"N"}`:                                  `{"card":"FP","customer":"FP"}`,
		"{'card': 'N'}\xff\x00":                                         "{'card': 'FP'}\xff\x00",
		`price=1&card=4111+1111+1111+1111&x=2`:                          `price=1&card=FP&x=2`,
		`{"id":"N","card":"424242424242x"}`:                             `{"id":"N","card":"424242424242x"}`,
		`{"id":"` + token + `","card":"` + token + `"}`:                 `{"id":"` + token + `","card":"` + fingerprintOf(token) + `"}`,
	} {
		fill := strings.NewReplacer("N", visa, "FP", fingerprintOf(visa)).Replace
		_, got := validator.Cards.Scrub(nil, []byte(fill(payload)))
		assert.Equal(t, fill(want), string(got))
	}
	header := []byte("paid with " + visa)
	key, _ := validator.Cards.Scrub([]byte("4111-1111-1111-1111"), []byte(`{"card":"`+visa+`"}`), &header)
	assert.Equal(t, []string{fingerprintOf(visa), "paid with " + fingerprintOf(visa)}, []string{string(key), string(header)})
}

func TestScrubTakesAnyBytes(t *testing.T) {
	piece := rapid.SampledFrom([]string{`"card":`, `"id":`, `"`, `\`, `\u00`, "{", "}", "[", ",", ".0", "1", " ", "\xff", "%2", visa, token})
	rapid.Check(t, func(t *rapid.T) {
		payload := `{"card":"` + visa + `",` + strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "")
		_, scrubbed := validator.Cards.Scrub(nil, []byte(payload))
		require.NotContains(t, string(scrubbed), `"`+visa)
	})
}

func TestACardRemovedForLackOfAKeyIsNotScoredAsText(t *testing.T) {
	_, scrubbed := order.CardKey(nil).Scrub(nil, []byte(`{"customer":"a","price":1,"card":"4242424242424242"}`))
	assert.NotContains(t, string(scrubbed), "4242")
	_, err := validator.Parse(scrubbed, now)
	assert.ErrorContains(t, err, "edit it before a replay")
}
