// Package sink owns the orders table: one row and one verdict for each order.
package sink

import (
	"database/sql"
	"errors"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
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

// The columns that the windows need, and those that explain its verdict.
const (
	orderColumns = `id, customer, product, quantity, price, currency, merchant, card, email, ip, device, country,
		attributes, history, created_at, arrived_at, status, verdict, review, content_hash, base_amount, base_currency`
	allColumns = orderColumns + `, score, features, reasons, shadow, rules_version, scored_at`
)

// record is a Row as the database gives it.
type record struct {
	ID, Customer, Currency                              string
	Product, Merchant, Card, Email, IP, Device, Country sql.NullString
	Quantity, Score                                     int64
	Price                                               order.Decimal
	Attributes, Features, Reasons, Shadow, Review       []byte
	History                                             bool
	Status, Verdict                                     order.Status

	CreatedAt    time.Time               `db:"created_at"`
	ArrivedAt    sql.NullTime            `db:"arrived_at"`
	ScoredAt     time.Time               `db:"scored_at"`
	RulesVersion int64                   `db:"rules_version"`
	Hash         []byte                  `db:"content_hash"`
	BaseAmount   sql.Null[order.Decimal] `db:"base_amount"`
	BaseCurrency string                  `db:"base_currency"`
}

func (r *record) row() (*Row, error) {
	row := &Row{BaseCurrency: r.BaseCurrency, Scored: order.Scored{
		Order: order.Order{
			ID: r.ID, Customer: r.Customer, Product: r.Product.String,
			Quantity: r.Quantity, Price: r.Price, Currency: r.Currency,
			Merchant: r.Merchant.String, Card: r.Card.String, Email: r.Email.String,
			IP: r.IP.String, Device: r.Device.String, Country: r.Country.String,
			History: r.History, CreatedAt: r.CreatedAt.UTC(), ArrivedAt: r.ArrivedAt.Time.UTC(), Status: r.Status,
		},
		Decision:     order.Decision{Verdict: r.Verdict, Score: r.Score},
		RulesVersion: r.RulesVersion,
		ScoredAt:     r.ScoredAt.UTC(),
	}}
	copy(row.Hash[:], r.Hash)
	if r.BaseAmount.Valid {
		row.BaseAmount = order.NumberValue(r.BaseAmount.V)
	}
	return row, errors.Join(decode(r.Attributes, &row.Attributes), decode(r.Features, &row.Features),
		decode(r.Reasons, &row.Reasons), decode(r.Shadow, &row.Shadow), decode(r.Review, &row.Review))
}

func decode(column []byte, into any) error {
	if column == nil {
		return nil
	}
	return json.Unmarshal(column, into)
}
