package order

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"regexp"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

// CardKey is the secret that turns full card numbers into fingerprints.
type CardKey []byte

// removedCard stands in a dead letter for a number that could not be fingerprinted.
const removedCard = "[card number removed]"

var (
	errNoCardKey   = errors.New("is a full card number, and SLUICE_CARD_KEY is not set; set it, or send your processor's fingerprint")
	errCardRemoved = errors.New("was a full card number, removed because SLUICE_CARD_KEY was not set; edit it before a replay")
)

// Protect returns the fingerprint of a full card number, and any other text as it is.
func (k CardKey) Protect(card string) (string, error) {
	digits, full := FullCardNumber(card)
	switch {
	case card == removedCard:
		return "", errCardRemoved
	case !full:
		return card, nil
	case len(k) == 0:
		return "", errNoCardKey
	}
	return "fp_" + k.sign(digits), nil
}

// Check identifies the key without giving it away.
func (k CardKey) Check() string { return k.sign("key check") }

func (k CardKey) sign(text string) string {
	mac := hmac.New(sha256.New, k)
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// FullCardNumber returns the digits of text that is 12 to 19 digits passing
// the Luhn check, spaces and dashes aside.
func FullCardNumber(text string) (string, bool) {
	digits := make([]byte, 0, 20)
	for _, r := range text {
		switch {
		case r >= '0' && r <= '9':
			digits = append(digits, byte(r))
		case !unicode.IsSpace(r) && !unicode.Is(unicode.Dash, r):
			return "", false
		}
	}
	sum := 0
	for i, c := range digits {
		d := int(c - '0')
		if (len(digits)-i)%2 == 0 {
			d = d*2/10 + d*2%10
		}
		sum += d
	}
	if len(digits) < 12 || len(digits) > 19 || sum%10 != 0 {
		return "", false
	}
	return string(digits), true
}

// cardValue finds the digits that follow a key "card", in any spelling that JSON
// allows and the usual wrong ones. It is a pattern, not a parser, since a dead
// letter is often not valid JSON.
var cardValue = regexp.MustCompile(`(?i)` +
	`((?:c|\\u0063)(?:a|\\u0061)(?:r|\\u0072)(?:d|\\u0064)(?:[\W_]{0,8}number)?\\?["']?\s*[:=][\s\[]*\\?["']?)` +
	`((?:[\d\s\v\p{Z}\p{Pd}\x{85}\x{2053}\x{207b}\x{208b}\x{2212}]|\\[tnrf]|\\u[0-9a-f]{4})*(?:\d|\\u003\d))([a-z]?)`)

// Scrub returns a refused record's key and payload without full card numbers.
// All other bytes stay as they are.
func (k CardKey) Scrub(key, payload []byte) (_, _ []byte) {
	payload = cardValue.ReplaceAllFunc(payload, func(match []byte) []byte {
		parts := cardValue.FindSubmatch(match)
		lead, value := parts[1], parts[2]
		text, err := jsontext.AppendUnquote(nil, `"`+string(value)+`"`)
		if err != nil {
			text = value
		}
		digits, full := FullCardNumber(string(text))
		if !full || len(parts[3]) > 0 {
			return match
		}
		safe, err := k.Protect(digits)
		if err != nil {
			safe = removedCard
		}
		if keyDigits, _ := FullCardNumber(string(key)); keyDigits == digits {
			key = []byte(safe)
		}
		if !bytes.ContainsAny(lead[len(lead)-1:], `"'`) {
			safe = `"` + safe + `"`
		}
		return append(bytes.Clone(lead), safe...)
	})
	return key, payload
}
