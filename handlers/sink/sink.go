// Package sink owns the orders table: one row and one verdict for each order.
package sink

import (
	"time"

	"github.com/jmoiron/sqlx"
	"golang.org/x/sync/semaphore"

	"sluice/handlers/order"
	"sluice/middleware/fault"
	"sluice/middleware/groupcommit"
)

// Row is a stored order.
type Row struct {
	order.Scored
	Hash         order.Hash
	BaseAmount   order.Value
	BaseCurrency string
}

// Store reads and writes orders. Concurrent reads share their round trips.
type Store struct {
	db      *sqlx.DB
	inserts *semaphore.Weighted
	finds   *groupcommit.Batcher[string, *Row]
	checks  *groupcommit.Batcher[string, bool]

	merger merger
}

// New returns the store of a migrated database.
func New(db *sqlx.DB) *Store {
	s := &Store{db: db, inserts: semaphore.NewWeighted(maxInserts)}
	reads := groupcommit.Options{Max: 2048, Timeout: 10 * time.Second, Split: fault.NotOutage}
	s.finds, s.checks = groupcommit.New(reads, s.findAll), groupcommit.New(reads, s.checkAll)
	return s
}
