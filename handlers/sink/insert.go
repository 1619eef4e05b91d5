package sink

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"sluice/middleware"
	"sluice/middleware/batch"
)

// ErrOldEpoch refuses an order that was scored under rules or windows that have
// since been replaced. Were it stored, the new windows would never count it.
var ErrOldEpoch = errors.New("the rules or the windows changed while the order was scored")

type insertion struct {
	*Row
	epoch int64
}

// Insert stores the row unless its id is taken, and returns the row that holds the id.
func (s *Store) Insert(ctx context.Context, row *Row, epoch int64) (*Row, error) {
	inserted, err := s.inserts.Do(ctx, insertion{row, epoch})
	if err != nil || inserted {
		return row, err
	}
	holder, err := s.Find(ctx, row.ID)
	if err == nil && holder == nil {
		err = ErrOldEpoch
	}
	return holder, err
}

// The share lock holds a change of epoch back until this statement has committed.
// It returns null if every row went in, and else the ids of those that did.
const insertSQL = `
WITH inserted AS (
	INSERT INTO orders (` + allColumns + `, entities)
	SELECT id, customer, nullif(product, ''), quantity, price::numeric, currency,
		nullif(merchant, ''), nullif(card, ''), nullif(email, ''), nullif(ip, ''), nullif(device, ''), nullif(country, ''),
		nullif(attributes, '{}')::json, history, created_at, verdict, content_hash, nullif(base_amount, '')::numeric, base_currency,
		verdict, score, features::json, reasons::json, rules_version, scored_at,
		array_remove(($26::bigint[])[n * 6 - 5 : n * 6], 0)
	FROM unnest(
		$1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::text[], $9::text[],
		$10::text[], $11::text[], $12::text[], $13::text[], $14::text[], $15::text[], $16::text[], $17::text[],
		$18::bigint[], $19::bigint[], $20::bigint[], $21::bigint[],
		$22::timestamptz[], $23::timestamptz[], $24::boolean[], $25::bytea[]
	) WITH ORDINALITY AS given (
		id, customer, product, price, currency, merchant, card, email, ip,
		device, country, attributes, base_amount, base_currency, verdict, features, reasons,
		quantity, score, rules_version, epoch,
		created_at, scored_at, history, content_hash, n
	)
	WHERE epoch = (SELECT epoch FROM scoring_state FOR SHARE)
	ON CONFLICT (id) DO NOTHING
	RETURNING id, status
), counted AS (
	INSERT INTO order_counts AS c
	SELECT pg_backend_pid() % 16, count(*) FILTER (WHERE status = 'confirmed'),
		count(*) FILTER (WHERE status = 'review'), count(*) FILTER (WHERE status = 'declined')
	FROM inserted
	ON CONFLICT (slot) DO UPDATE SET confirmed = c.confirmed + excluded.confirmed,
		review = c.review + excluded.review, declined = c.declined + excluded.declined
)
SELECT CASE WHEN count(*) < cardinality($1::text[]) THEN (SELECT coalesce(json_agg(id), '[]') FROM inserted) END,
	pg_notify('` + Channel + `', '')::text
FROM inserted`

type insertCall = batch.Call[insertion, bool]

func (s *Store) insertAll(ctx context.Context, calls []insertCall) error {
	// In id order and each id once, or two workers' batches could deadlock.
	rows := make([]*insertCall, len(calls))
	for i := range calls {
		rows[i] = &calls[i]
	}
	slices.SortStableFunc(rows, func(a, b *insertCall) int { return cmp.Compare(a.In.ID, b.In.ID) })
	rows = slices.CompactFunc(rows, func(a, b *insertCall) bool { return a.In.ID == b.In.ID })

	var some []byte
	var notified string
	if err := s.db.QueryRowContext(ctx, insertSQL, columnsOf(rows)...).Scan(&some, &notified); err != nil {
		return middleware.FromPostgres(err)
	}
	var inserted []string
	if some != nil {
		if err := json.Unmarshal(some, &inserted); err != nil {
			return err
		}
		slices.Sort(inserted)
	}
	for _, row := range rows {
		_, found := slices.BinarySearch(inserted, row.In.ID)
		row.Out = found || some == nil
	}
	return nil
}

func columnsOf(rows []*insertCall) []any {
	var scratch []byte
	text := func(write func([]byte) []byte) string {
		scratch = write(scratch[:0])
		return string(scratch)
	}
	entities := make([]int64, 0, len(rows)*len(indexedFields))
	for _, row := range rows {
		entities = appendEntityKeys(entities, &row.In.Order)
	}
	return []any{
		column(rows, func(r insertion) string { return r.ID }),
		column(rows, func(r insertion) string { return r.Customer }),
		column(rows, func(r insertion) string { return r.Product }),
		column(rows, func(r insertion) string { return r.Price.String() }),
		column(rows, func(r insertion) string { return r.Currency }),
		column(rows, func(r insertion) string { return r.Merchant }),
		column(rows, func(r insertion) string { return r.Card }),
		column(rows, func(r insertion) string { return r.Email }),
		column(rows, func(r insertion) string { return r.IP }),
		column(rows, func(r insertion) string { return r.Device }),
		column(rows, func(r insertion) string { return r.Country }),
		column(rows, func(r insertion) string { return text(r.Attributes.AppendJSON) }),
		column(rows, func(r insertion) string { return r.BaseAmount.String() }),
		column(rows, func(r insertion) string { return r.BaseCurrency }),
		column(rows, func(r insertion) string { return string(r.Verdict) }),
		column(rows, func(r insertion) string { return text(r.Features.AppendJSON) }),
		column(rows, func(r insertion) string { return text(r.Reasons.AppendJSON) }),
		column(rows, func(r insertion) int64 { return r.Quantity }),
		column(rows, func(r insertion) int64 { return r.Score }),
		column(rows, func(r insertion) int64 { return r.RulesVersion }),
		column(rows, func(r insertion) int64 { return r.epoch }),
		column(rows, func(r insertion) time.Time { return r.CreatedAt }),
		column(rows, func(r insertion) time.Time { return r.ScoredAt }),
		column(rows, func(r insertion) bool { return r.History }),
		column(rows, func(r insertion) []byte { return r.Hash[:] }),
		entities,
	}
}

func column[T any](rows []*insertCall, value func(insertion) T) []T {
	values := make([]T, len(rows))
	for i, row := range rows {
		values[i] = value(row.In)
	}
	return values
}
