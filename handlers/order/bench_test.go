package order_test

import "testing"

func BenchmarkParse(b *testing.B) {
	data := []byte(`{"id":"0195550e-7a00-7cc1-9d3e-5f6a7b8c9d0e","customer":"customer-123456","product":"Mechanical Keyboard",` +
		`"quantity":1,"price":89.99,"currency":"USD","merchant":"merchant-12","card":"tok_0123456789abcdef",` +
		`"email":"shopper-123456@example.com","ip":"2001:db8:12:34::1","device":"device-123456","country":"US",` +
		`"created_at":"2026-03-01T11:00:00.123456Z"}`)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := validator.Parse(data, now); err != nil {
			b.Fatal(err)
		}
	}
}
