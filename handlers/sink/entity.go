package sink

import (
	"context"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"sluice/handlers/order"
	"sluice/middleware/postgres"
)

// One GIN index finds orders by any entity, at less cost than a B-tree for each. Its
// keys start with a period of event time, so a search reads only the periods
// that it needs, and inserts touch only the newest part of the index.
// The keys are stored: none of this can change without a migration.

// indexedFields are sorted by their number in the index, which is also the order of a row's keys.
var indexedFields = slices.SortedFunc(slices.Values(order.EntityFields), func(a, b *order.FieldSpec) int { return a.Index - b.Index })

const periodLength = 32 * 24 * time.Hour

func periodOf(t time.Time) time.Time { return t.Truncate(periodLength) }

// entityKey is zero for an order that lacks the entity.
func entityKey(field *order.FieldSpec, o *order.Order, period time.Time) int64 {
	entity := field.Entity(field.Get(o))
	if entity == "" {
		return 0
	}
	periodNumber := period.Unix() / int64(periodLength.Seconds())
	hash := xxh3.HashStringSeed(entity, uint64(field.Index-1))
	return periodNumber<<48 | int64(hash>>16) | 1
}

// entityKeys appends the key of each entity that the order has.
func entityKeys(keys []int64, o *order.Order, period time.Time) []int64 {
	for _, field := range indexedFields {
		if key := entityKey(field, o, period); key != 0 {
			keys = append(keys, key)
		}
	}
	return keys
}

// firstIndexed returns the most selective of the fields that the index covers, or nil.
func firstIndexed(fields []order.Field) *order.FieldSpec {
	for _, indexed := range indexedFields {
		if slices.ContainsFunc(fields, func(f order.Field) bool { return f.Name == indexed.Name }) {
			return indexed
		}
	}
	return nil
}

// eachPeriod calls visit, newest first, for the part of each period that lies
// in [from, to] and has orders, until visit returns false.
func (s *Store) eachPeriod(ctx context.Context, from, to time.Time, visit func(period, from, to time.Time) (bool, error)) error {
	for {
		var newest *time.Time
		err := s.db.GetContext(ctx, &newest, `SELECT max(created_at) FROM orders WHERE created_at BETWEEN $1 AND $2`, from, to)
		if err != nil || newest == nil {
			return postgres.Classify(err)
		}
		period := periodOf(*newest)
		if !period.After(from) {
			_, err := visit(period, from, *newest)
			return err
		}
		if more, err := visit(period, period, *newest); err != nil || !more {
			return err
		}
		to = period.Add(-time.Microsecond)
	}
}
