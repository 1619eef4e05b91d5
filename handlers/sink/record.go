package sink

import (
	"database/sql"
	"errors"
	"time"

	"github.com/go-json-experiment/json"

	"sluice/handlers/order"
)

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
