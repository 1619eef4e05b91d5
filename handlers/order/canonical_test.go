package order_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"sluice/handlers/order"
)

func entityOf(field, text string) string {
	f, _ := order.FieldNamed(field)
	return f.Entity(order.Facts{Order: &order.Order{Customer: text, Email: text, IP: text}})
}

func TestEverySpellingOfAMailboxIsOneEntity(t *testing.T) {
	for want, spellings := range map[string][]string{
		"josé@example.com": {"jose\u0301@example.com", "JOSE\u0301@example.com", "jose\u200d\u0301@example.com"},
		"fraud@example.com": {
			"fra\u200bud@example.com", "\ufefffraud@exam\u00adple.com\u2060", "fraud\ufe0f@example.com", "fraud\u3164@example.com",
			"ｆｒａｕｄ＠ｅｘａｍｐｌｅ．ｃｏｍ", "𝐟raud@example。com", "fraud＋x@example.com", "fraud@example.com.", "fraud @ example.com",
			`"fraud"@example.com`, `"fr\aud+x"@example.com`, "fraud(work)@example.com", "Fraud <fraud@example.com>",
		},
		"ann@bücher.example": {"ann@xn--bcher-kva.example", "ann@XN--BCHER-KVA.example.", "ann@bu\u0308cher.example"},
		"ann@gmail.com":      {"a.nn@googlemail.com.", `"a.nn"@gmail.com`, "a．nn@ｇmail.com"},
		// These are other mailboxes than the ones above.
		"jose@example.com":   {"jose@example.com"},
		"ann@bucher.example": {"ann@bucher.example"},
		"ann@xn--!.example":  {"ann@xn--!.example"},
	} {
		for _, spelling := range spellings {
			assert.Equal(t, want, entityOf("email", spelling), "%+q", spelling)
			assert.Equal(t, want, entityOf("customer", spelling), "%+q", spelling)
		}
	}
	assert.Equal(t, "Ａnn", entityOf("customer", "Ａnn"), "an id is not respelt")
}

// Lists store the entity, and are asked to remove it by that spelling.
func TestAnEntityIsItsOwnSpelling(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const pattern = `"?[aEé][aEéİẞＡ\x{301}\x{30c}\x{200b}J.+]{0,6}"?[@＠](xn--bcher-kva|Ｇmail|googlemail|É)[.。]com\.?`
		address := rapid.StringMatching(pattern).Draw(t, "address")
		entity := entityOf("email", address)
		require.Equal(t, entity, entityOf("email", entity))
	})
}

func TestAnIPv6AddressThatStandsForAnIPv4HostIsThatHost(t *testing.T) {
	for _, ip := range []string{
		"64:ff9b::192.0.2.33", "64:FF9B::c000:221", "::ffff:192.0.2.33", "::ffff:0:192.0.2.33", "::192.0.2.33", "2002:c000:221:7::1",
		"2001:0:4136:e378:8000:63bf:3fff:fdde", "64:ff9b:1::192.0.2.33", "64:ff9b:1:c000:2:2100::", "64:ff9b:1:3c0:0:221::",
		"64:ff9b:1:344:c0:2:2100:0",
	} {
		assert.Equal(t, "192.0.2.33", entityOf("ip", ip), ip)
	}
	assert.Equal(t, "::/64", entityOf("ip", "::1"))
	assert.Equal(t, "2001:db8::/64", entityOf("ip", "2001:db8::5efe:192.0.2.33"), "a host chooses its own last 64 bits")
}

func TestExactAddressFoldsOnlyLetterCase(t *testing.T) {
	assert.Equal(t, "jo.sé+x@gmail.com", order.ExactAddress(" Jo.SÉ+X@Gmail.com"))
	assert.NotEqual(t, "kim@example.com", order.ExactAddress("\u212aim@example.com"))
}
