package sink

import (
	"context"

	"github.com/jackc/pgx/v5"

	"sluice/handlers/order"
	"sluice/middleware/groupcommit"
	"sluice/middleware/postgres"
)

// Find returns the order with the id, or nil.
func (s *Store) Find(ctx context.Context, id string) (*Row, error) { return s.finds.Do(ctx, id) }

// FindAll returns each id's order, or nil.
func (s *Store) FindAll(ctx context.Context, ids []string) ([]*Row, error) {
	return s.finds.DoAll(ctx, ids)
}

// Has reports for each id whether it is stored.
func (s *Store) Has(ctx context.Context, ids []string) ([]bool, error) {
	return s.checks.DoAll(ctx, ids)
}

func (s *Store) findAll(ctx context.Context, calls []groupcommit.Call[string, *Row]) error {
	found := make(map[string]*Row, len(calls))
	err := s.query(ctx, func(row *Row) error {
		found[row.ID] = row
		return nil
	}, `SELECT `+allColumns+` FROM orders WHERE id = ANY($1)`, groupcommit.Inputs(calls))
	for i := range calls {
		calls[i].Out = found[calls[i].In]
	}
	return err
}

func (s *Store) checkAll(ctx context.Context, calls []groupcommit.Call[string, bool]) error {
	stored := map[string]bool{}
	err := postgres.QueryByIndex(ctx, s.db, func(rows pgx.Rows) error {
		stored[string(rows.RawValues()[0])] = true
		return nil
	}, `SELECT id FROM orders WHERE id = ANY($1)`, groupcommit.Inputs(calls))
	for i := range calls {
		calls[i].Out = stored[calls[i].In]
	}
	return err
}

// query streams the rows to visit.
func (s *Store) query(ctx context.Context, visit func(*Row) error, sql string, args ...any) error {
	rows, err := s.db.QueryxContext(ctx, sql, append([]any{postgres.Replan}, args...)...)
	if err != nil {
		return postgres.Classify(err)
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var r record
		if err := rows.StructScan(&r); err != nil {
			return err
		}
		row, err := r.row()
		if err != nil {
			return err
		}
		if err := visit(row); err != nil {
			return err
		}
	}
	return postgres.Classify(rows.Err())
}

// Counts returns how many orders have each status, without counting rows.
func (s *Store) Counts(ctx context.Context) (map[order.Status]int64, error) {
	var confirmed, review, declined int64
	err := s.db.QueryRowContext(ctx, `
		SELECT coalesce(sum(confirmed), 0), coalesce(sum(review), 0), coalesce(sum(declined), 0) FROM order_counts`,
	).Scan(&confirmed, &review, &declined)
	return map[order.Status]int64{order.Confirmed: confirmed, order.Review: review, order.Declined: declined}, postgres.Classify(err)
}
