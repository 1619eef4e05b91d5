package order_test

import (
	"testing"

	"sluice/handlers/order"
)

const typicalOrder = `{"id":"0195550e-7a00-7cc1-9d3e-5f6a7b8c9d0e","customer":"customer-123456","product":"Mechanical Keyboard",` +
	`"quantity":1,"price":89.99,"currency":"USD","merchant":"merchant-12","card":"tok_0123456789abcdef",` +
	`"email":"shopper-123456@example.com","ip":"2001:db8:12:34::1","device":"device-123456","country":"US",` +
	`"created_at":"2026-03-01T11:00:00.123456Z"}`

func benchmarkParse(b *testing.B, text string) {
	data := []byte(text)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := validator.Parse(data, now); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkParse(b *testing.B) { benchmarkParse(b, typicalOrder) }

func BenchmarkParseWithAttributes(b *testing.B) { benchmarkParse(b, "{"+fullOrder+"}") }

func benchmarkOrder(b *testing.B, use func(*order.Order)) {
	o, err := validator.Parse([]byte(typicalOrder), now)
	if err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	for b.Loop() {
		use(o)
	}
}

func BenchmarkAppendJSON(b *testing.B) {
	var buffer []byte
	benchmarkOrder(b, func(o *order.Order) { buffer = o.AppendJSON(buffer[:0]) })
}

func BenchmarkHash(b *testing.B) { benchmarkOrder(b, func(o *order.Order) { o.Hash() }) }

func BenchmarkEntity(b *testing.B) {
	for _, name := range []string{"customer", "email", "ip", "card"} {
		field, _ := order.FieldNamed(name)
		b.Run(name, func(b *testing.B) {
			benchmarkOrder(b, func(o *order.Order) { field.Entity(order.Facts{Order: o}) })
		})
	}
}
