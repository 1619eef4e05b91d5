package sink

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"sluice/handlers/order"
)

func rowWithEntities() *Row {
	row := newRow("o-1", 0)
	row.Customer, row.Merchant, row.Card, row.Device = "Ann", " m-1", "tok_1", "d-1"
	row.Email, row.IP, row.Product, row.Country = "A.nn+x@Gmail.com", "2001:db8:1:2::3", "Lamp", "de"
	row.Price, row.CreatedAt = order.Int(19), time.Date(2026, 3, 1, 11, 0, 0, 0, time.UTC)
	return row
}

// The keys are stored. If this fails, searches and erasures miss the orders that are already stored.
func TestEntityKeysNeverChange(t *testing.T) {
	want := []int64{180241180471097083, 180214933795498065, 180301116098866235, 180344265695471025, 180173084304876247, 180163052830429185}
	assert.Equal(t, want, entitiesOf(rowWithEntities()))
}

func BenchmarkEncodeRow(b *testing.B) {
	row, t := rowWithEntities(), &tuple{}
	b.ReportAllocs()
	for b.Loop() {
		t.encode(row, firstEpoch)
	}
}
