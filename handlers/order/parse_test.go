package order_test

import (
	"strings"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"sluice/handlers/order"
)

var (
	now       = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	validator = order.Validator{Currency: "USD", Cards: order.CardKey("0123456789abcdef")}
)

func parse(t *testing.T, members string) *order.Order {
	t.Helper()
	o, err := validator.Parse([]byte("{"+members+"}"), now)
	require.NoError(t, err)
	return o
}

func TestParseFillsInDefaults(t *testing.T) {
	o := parse(t, `"customer":"Alice","price":"89.90","email":" ","ip":null`)
	assert.JSONEq(t, `{"id":"","customer":"Alice","quantity":1,"price":89.9,"currency":"USD",
		"created_at":"2026-03-01T12:00:00Z","status":"placed"}`, string(o.AppendJSON(nil)))
	assert.False(t, o.TimeGiven)
}

func TestPricesAreExact(t *testing.T) {
	for given, want := range map[string]string{
		`0`: "0", `-0`: "0", `0.10`: "0.1", `8.999e1`: "89.99", `1E2`: "100", `"12.500"`: "12.5", `999999999999.99`: "999999999999.99",
	} {
		assert.Equal(t, want, parse(t, `"customer":"a","price":`+given).Price.String(), given)
	}
	assert.Equal(t, "0.3", parse(t, `"customer":"a","price":0.1,"quantity":3`).Amount().String())
}

func TestParseNamesEachBadField(t *testing.T) {
	const valid = `"customer":"a","price":1,`
	for members, want := range map[string]string{
		``:                                                       "customer is required; price is required",
		`"customer":" ","price":-1`:                              "price must be zero or more; customer is required",
		`"customer":7,"price":"1,5"`:                             "customer must be text; price must be a decimal",
		`"customer":"a\u0000","price":1`:                         "customer must not contain a NUL",
		`"customer":"\ud800","price":1`:                          "customer must be valid UTF-8",
		"\"customer\":\"\xff\",\"price\":1":                      "customer must be valid UTF-8",
		`"customer":"a","price":1e999999`:                        "price must be a decimal",
		`"customer":"a","price":1.001`:                           "price must have at most 2 decimals in USD",
		`"customer":"a","price":1.5,"currency":"jpy"`:            "price must have at most 0 decimals in JPY",
		`"customer":"a","price":1e6,"quantity":1e6`:              "price times quantity must be below",
		valid + `"currency":"dollars"`:                           "currency must be an ISO 4217 code",
		valid + `"quantity":0`:                                   "quantity must be a whole number",
		valid + `"quantity":1.5`:                                 "quantity must be a whole number",
		valid + `"ip":"1.2.3.4:80"`:                              "ip must be one IPv4 or IPv6 address",
		valid + `"created_at":"2026-03-01 12:00"`:                "created_at must be an RFC 3339 time",
		valid + `"created_at":"2026-03-01T12:05:01Z"`:            "created_at is more than 5 minutes in the future",
		valid + `"attributes":{"a":{"b":1}}`:                     "attributes.a must be text, a number",
		valid + `"attributes":[]`:                                "attributes must be a JSON object",
		valid + `"history":"yes"`:                                "history must be true or false",
		valid + `"Price":2`:                                      "Price is not a field",
		valid + `"price":2`:                                      "price is given twice",
		valid + `"attributes":{"a":1,"a":2}`:                     `has the field "a" twice`,
		valid + `"card":"a"} {"x":1`:                             "has more text after",
		valid + `"id":"..":`:                                     "is not valid JSON",
		valid + `"id":".."`:                                      `id must not be ".", ".." or "/", which cannot be part of a URL`,
		valid + `"id":"` + strings.Repeat("é", 129) + `"`:        "id must have at most 128 characters",
		valid + `"product":"` + strings.Repeat("x", 65536) + `"`: "larger than the limit of 64 KiB",
	} {
		_, err := validator.Parse([]byte("{"+members+"}"), now)
		assert.ErrorContains(t, err, want)
	}
}

func TestARecordsOwnVerdictIsIgnored(t *testing.T) {
	o, err := order.Validator{Currency: "USD", Record: true}.Parse([]byte(`{"customer":"a","price":1,"status":"confirmed","score":-5}`), now)
	require.NoError(t, err)
	assert.Equal(t, order.Placed, o.Status)
}

func TestTheLargestOrderStillFitsAsARecord(t *testing.T) {
	const frame = `{"customer":"a","price":1,"product":""}`
	o := parse(t, `"customer":"a","price":1,"product":"`+strings.Repeat("x", order.MaxBytes-len(frame))+`"`)
	o.ID = order.NewID()
	_, err := order.Validator{Record: true}.Parse(o.AppendJSON(nil), now)
	assert.NoError(t, err)
}

func TestHashCoversContentAndNotSpelling(t *testing.T) {
	first := parse(t, `"customer":"a","price":1.5,"attributes":{"x":1,"y":"z"}`)
	same := parse(t, `"attributes":{"y":"z","x":1.0},"price":"1.50","currency":"usd","quantity":1,"customer":"a"`)
	assert.True(t, same.Hashed().Repeats(first.Hash(), now.Add(-time.Hour)), "a filled-in time is no difference")

	for _, other := range []string{
		`"customer":"a","price":1.51,"attributes":{"x":1,"y":"z"}`,
		`"customer":"a","price":1.5,"attributes":{"x":"1","y":"z"}`,
		`"customer":"a","price":1.5,"attributes":{"x":1,"y":"z"},"created_at":"2026-01-01T00:00:00Z"`,
	} {
		assert.False(t, parse(t, other).Hashed().Repeats(first.Hash(), first.CreatedAt), other)
	}
}

func TestSpellingsOfAnEntityAreOne(t *testing.T) {
	entity := func(field, value string) string {
		f, _ := order.FieldNamed(field)
		members := `"price":1,"` + field + `":"` + value + `"`
		if field != "customer" {
			members += `,"customer":"a"`
		}
		return f.Entity(order.Facts{Order: parse(t, members)})
	}
	for _, c := range []struct {
		field, a, b string
		same        bool
	}{
		{"email", "Ann@Example.com ", "ann+shop@example.com", true},
		{"email", "a.nn@googlemail.com", "ann@gmail.com", true},
		{"email", "a.nn@example.com", "ann@example.com", false},
		{"customer", "Ann@Example.com", "ann@example.com", true},
		{"customer", "Ann", "ann", false},
		{"ip", "::ffff:203.0.113.7", "203.0.113.7", true},
		{"ip", "2001:DB8:0:1::1", "2001:db8::1:ffff:0:0:2", true},
		{"ip", "2001:db8:0:1::1", "2001:db8:0:2::1", false},
	} {
		assert.Equal(t, c.same, entity(c.field, c.a) == entity(c.field, c.b), "%v", c)
	}
}

func drawOrder(t *rapid.T) order.Order {
	text := rapid.String().Filter(func(s string) bool { return strings.TrimSpace(s) != "" && !strings.Contains(s, "\x00") })
	optional := rapid.OneOf(rapid.Just(""), text)
	price, _ := order.ParseDecimal(rapid.StringMatching(`[0-9]{1,6}(\.[0-9]{1,2})?`).Draw(t, "price"))
	o := order.Order{
		ID: "id", Customer: text.Draw(t, "customer"), Product: optional.Draw(t, "product"), Merchant: optional.Draw(t, "merchant"),
		Email: optional.Draw(t, "email"), Device: optional.Draw(t, "device"), Country: optional.Draw(t, "country"),
		Card: "tok", IP: "203.0.113.7", Currency: "EUR", Price: price, Status: order.Placed,
		Quantity:  rapid.Int64Range(1, 1000).Draw(t, "quantity"),
		History:   rapid.Bool().Draw(t, "history"),
		CreatedAt: time.UnixMicro(rapid.Int64Range(-6e16, now.UnixMicro()).Draw(t, "time")).UTC(),
	}
	if rapid.Bool().Draw(t, "attributes") {
		o.Attributes = order.Values{
			{Name: "a", Value: order.NumberValue(price)}, {Name: "b", Value: order.BoolValue(true)},
			{Name: "c" + text.Draw(t, "name"), Value: order.TextValue(text.Draw(t, "value"))},
		}
	}
	return o
}

func TestAnOrderSurvivesKafka(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent := drawOrder(t)
		read, err := order.Validator{Record: true}.Parse(sent.AppendJSON(nil), now)
		require.NoError(t, err)
		require.Equal(t, string(sent.AppendJSON(nil)), string(read.AppendJSON(nil)))
		require.Equal(t, sent.Hash(), read.Hash())
	})
}

func TestAppendJSONAgreesWithTheStructTags(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o := drawOrder(t)
		values := order.Values{{Name: "n", Value: order.NumberValue(o.Price)}, {Name: "gone"}}
		event := (&order.Scored{Order: o, RulesVersion: 3, ScoredAt: now, Decision: order.Decision{
			Verdict: order.Review, Score: -4, Features: values, Shadow: order.Reasons{{Rule: "s"}},
			Reasons: order.Reasons{{Rule: "a", Points: 1, Reason: o.Customer, Values: values}, {Rule: "b", Action: "review"}},
		}, Review: &order.Reviewed{Decision: "approve", By: o.Customer, At: now, Note: o.Product}}).AnnounceReview()
		tagged, err := json.Marshal(event)
		require.NoError(t, err)
		require.JSONEq(t, string(tagged), string(event.AppendJSON(nil)))
	})
}
