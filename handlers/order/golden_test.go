package order_test

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/assert"
)

// fullOrder has every field of the first release, spelt as the encoder spells it.
const fullOrder = `"id":"o-1","customer":"Ann","product":"Lamp","quantity":2,"price":19.5,"currency":"EUR","merchant":"m-1",` +
	`"card":"tok_1","email":"A.nn+x@Gmail.com","ip":"2001:db8:1:2::3","device":"d-1","country":"de",` +
	`"attributes":{"a":1,"b":"x"},"history":true,"created_at":"2026-03-01T11:00:00.123456Z"`

// Hashes are stored. If this fails, a retry of an order that is already stored is taken for a conflict.
func TestHashesNeverChange(t *testing.T) {
	for members, want := range map[string]string{
		fullOrder:                  "a3f4c0dea1086fc9a9adcfcf2312e7cb",
		`"customer":"a","price":1`: "6e071f1010d380dbccbd1a0f119d0591",
	} {
		hash := parse(t, members).Hash()
		assert.Equal(t, want, hex.EncodeToString(hash[:]), members)
	}
}

func TestRecordsKeepTheirBytes(t *testing.T) {
	assert.Equal(t, `{`+fullOrder+`,"status":"placed"}`, string(parse(t, fullOrder).AppendJSON(nil)))
	assert.Equal(t, `{"id":"","customer":"a","quantity":1,"price":1,"currency":"USD","created_at":"2026-01-01T00:00:00Z","status":"placed"}`,
		string(parse(t, `"customer":"a","price":1,"created_at":"2026-01-01T00:00:00Z"`).AppendJSON(nil)))
}
