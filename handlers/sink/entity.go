package sink

import (
	"context"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"sluice/handlers/order"
	"sluice/middleware/postgres"
)

// One GIN index finds orders by any entity, at less cost than six B-trees. Its
// keys start with a period of event time, so a search reads only the periods
// that it needs, and inserts touch only the newest part of the index.
// The keys are stored: none of this can change without a migration.

// indexedFields are in order of how few orders share a value.
var indexedFields = func() (fields [6]order.Field) {
	for i, name := range [...]string{"card", "email", "customer", "device", "ip", "merchant"} {
		fields[i], _ = order.FieldNamed(name)
	}
	return fields
}()

const periodLength = 32 * 24 * time.Hour

func periodOf(t time.Time) time.Time { return t.Truncate(periodLength) }

// entityKey is zero for an order that lacks the entity.
func entityKey(field int, o *order.Order, period time.Time) int64 {
	entity := indexedFields[field].Entity(order.Facts{Order: o})
	if entity == "" {
		return 0
	}
	return period.Unix()/int64(periodLength.Seconds())<<48 | int64(xxh3.HashStringSeed(entity, uint64(field))>>16) | 1
}

// entityKeys appends the key of each entity that the order has.
func entityKeys(keys []int64, o *order.Order, period time.Time) []int64 {
	for field := range indexedFields {
		if key := entityKey(field, o, period); key != 0 {
			keys = append(keys, key)
		}
	}
	return keys
}

// New rows wait, unsorted, at the end of the index. Every search reads them all,
// but the more there are, the cheaper each is to merge. So the larger
// the batches, the more may wait; and a quiet system is never held up by a long merge.
const (
	minUnmerged  = 400
	maxUnmerged  = 100_000
	backlogBatch = 32
)

// noteInserted has the new entries merged on another connection. Left to
// PostgreSQL, that happens inside some insert and stops the pipeline meanwhile.
func (s *Store) noteInserted(rows int) {
	s.unmerged += rows
	s.usualBatch += (float64(rows) - s.usualBatch) / 16
	due := s.unmerged >= maxUnmerged || s.usualBatch < backlogBatch && float64(s.unmerged) >= minUnmerged*s.usualBatch
	if due && s.merging.CompareAndSwap(false, true) {
		s.unmerged = 0
		go func() {
			defer s.merging.Store(false)
			ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
			defer cancel()
			s.merge(ctx)
		}()
	}
}

func (s *Store) merge(ctx context.Context) {
	_, _ = s.db.ExecContext(ctx, `SELECT gin_clean_pending_list('orders_by_entity')`) // only a speed-up
}

// firstIndexed returns the most selective of the fields that the index covers, or -1.
func firstIndexed(fields []order.Field) int {
	return slices.IndexFunc(indexedFields[:], func(indexed order.Field) bool {
		return slices.ContainsFunc(fields, func(f order.Field) bool { return f.Name == indexed.Name })
	})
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
