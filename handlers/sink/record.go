package sink

import (
	"database/sql"
	"errors"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"sluice/handlers/order"
)

// orderColumns are what the windows need of an order. allColumns adds the explanation of its verdict.
var (
	orderColumns = selectTextColumns() + `, quantity, price, attributes, history, created_at, arrived_at,
		status, verdict, review, content_hash, base_amount, base_currency`
	allColumns = orderColumns + `, score, features, reasons, shadow, rules_version, scored_at`
)

// selectTextColumns lists the columns of the text fields, with "" for null.
func selectTextColumns() string {
	return forEachField(order.TextFields, func(f *order.FieldSpec) string {
		if f.NotNull {
			return f.Name
		}
		return `coalesce(` + f.Name + `, '') AS ` + f.Name
	})
}

// forEachField joins a piece of SQL for each field with commas.
func forEachField(fields []*order.FieldSpec, piece func(*order.FieldSpec) string) string {
	pieces := make([]string, len(fields))
	for i, f := range fields {
		pieces[i] = piece(f)
	}
	return strings.Join(pieces, ", ")
}

// record is a Row as sqlx scans it. Most columns go straight into Order, by the field's
// name in lower case or its db tag. The fields declared here take precedence.
type record struct {
	order.Order
	Verdict                                       order.Status
	Score                                         int64
	Attributes, Features, Reasons, Shadow, Review []byte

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
		Order:        r.Order,
		Decision:     order.Decision{Verdict: r.Verdict, Score: r.Score},
		RulesVersion: r.RulesVersion,
		ScoredAt:     r.ScoredAt.UTC(),
	}}
	row.CreatedAt, row.ArrivedAt = r.CreatedAt.UTC(), r.ArrivedAt.Time.UTC()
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
