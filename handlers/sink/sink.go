// Package sink owns the orders table: one row and one verdict for each order.
package sink

import (
	"sync/atomic"
	"time"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/middleware/fault"
	"sluice/middleware/groupcommit"
)

// channel is what admit_orders notifies.
const channel = "sluice_orders"

// Row is a stored order.
type Row struct {
	order.Scored
	Hash         order.Hash
	BaseAmount   order.Value
	BaseCurrency string
}

// Store reads and writes orders. Concurrent calls share their round trips.
type Store struct {
	db      *sqlx.DB
	inserts *groupcommit.Batcher[insertion, bool]
	finds   *groupcommit.Batcher[string, *Row]
	checks  *groupcommit.Batcher[string, bool]

	// Only the flush of inserts touches these.
	buffer      []byte
	expectTaken bool
	unmerged    int
	usualBatch  float64
	merging     atomic.Bool
}

// New returns the store of a migrated database.
func New(db *sqlx.DB) *Store {
	s := &Store{db: db}
	s.inserts = groupcommit.New(groupcommit.Options{Max: 1024, Timeout: time.Minute, Split: fault.NotOutage}, s.insertAll)
	reads := groupcommit.Options{Max: 2048, Timeout: 10 * time.Second, Split: fault.NotOutage}
	s.finds, s.checks = groupcommit.New(reads, s.findAll), groupcommit.New(reads, s.checkAll)
	return s
}
