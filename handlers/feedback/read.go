package feedback

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/middleware/groupcommit"
	"sluice/middleware/postgres"
)

// A label finds its order by id, or by the reference in one of the order's outcomes.
// Each is read once, however many orders have its reference.
const readSQL = `
	WITH answers AS (SELECT * FROM outcomes WHERE order_id = ANY($1))
	SELECT order_id, reference, at, result, code, fraud FROM (
		SELECT at AS given_at, id, order_id, coalesce(reference, '') AS reference, at, result, coalesce(code, '') AS code, false AS fraud
		FROM answers
		UNION ALL SELECT given_at, id, order_id, '', known_at, '', '', fraud FROM labels WHERE order_id = ANY($1)
		UNION ALL SELECT given_at, id, '', reference, known_at, '', '', fraud FROM labels
		WHERE reference = ANY(ARRAY(SELECT reference FROM answers))
	) feedback ORDER BY given_at, id`

// target is what a label names: an order's id or a reference.
type target struct{ orderID, reference string }

// labelList is the labels of one target, with the place of each among all the rows read.
type labelList struct {
	labels []order.Label
	places []int
}

// collector gathers the rows of readSQL.
type collector struct {
	outcomes map[string][]order.Outcome
	labels   map[target]labelList
	rows     int
}

func newCollector() *collector {
	return &collector{outcomes: map[string][]order.Outcome{}, labels: map[target]labelList{}}
}

func (c *collector) scan(scan func(dest ...any) error) error {
	var orderID string
	var o order.Outcome
	var fraud bool
	if err := scan(&orderID, &o.Reference, &o.At, &o.Result, &o.Code, &fraud); err != nil {
		return err
	}
	o.At = o.At.UTC()
	c.rows++
	if o.Result != "" {
		c.outcomes[orderID] = append(c.outcomes[orderID], o)
		return nil
	}
	named := target{orderID, o.Reference}
	list := c.labels[named]
	c.labels[named] = labelList{append(list.labels, order.Label{Fraud: fraud, KnownAt: o.At}), append(list.places, c.rows)}
	return nil
}

func (c *collector) given(id string) Given {
	if c.rows == 0 {
		return Given{}
	}
	return Given{mergeLabels(labelsOf(id, c.outcomes[id], c.labels)), withoutLateAuthorizations(c.outcomes[id])}
}

// readAll serves Of and OfAll. Scoring calls it for each batch.
func (s *Store) readAll(ctx context.Context, calls []groupcommit.Call[string, Given]) error {
	c := newCollector()
	err := postgres.QueryByIndex(ctx, s.db, func(rows pgx.Rows) error { return c.scan(rows.Scan) }, readSQL, groupcommit.Inputs(calls))
	for i := range calls {
		calls[i].Out = c.given(calls[i].In)
	}
	return err
}

// read is readAll for a caller that may be in a transaction.
func read(ctx context.Context, db sqlx.QueryerContext, ids []string) (map[string]Given, error) {
	rows, err := db.QueryContext(ctx, readSQL, postgres.Replan, ids)
	if err != nil {
		return nil, postgres.Classify(err)
	}
	defer rows.Close()
	c := newCollector()
	for rows.Next() {
		if err := c.scan(rows.Scan); err != nil {
			return nil, err
		}
	}
	all := make(map[string]Given, len(ids))
	for _, id := range ids {
		all[id] = c.given(id)
	}
	return all, postgres.Classify(rows.Err())
}

// labelsOf returns the lists that name an order, by its id or by one of its references.
func labelsOf(id string, outcomes []order.Outcome, labels map[target]labelList) (lists []labelList) {
	targets := map[target]bool{{orderID: id}: true}
	for _, o := range outcomes {
		targets[target{reference: o.Reference}] = true
	}
	for named := range targets {
		if len(labels[named].labels) > 0 {
			lists = append(lists, labels[named])
		}
	}
	return lists
}

// mergeLabels returns the labels in the order in which they were given. A single list is not copied.
func mergeLabels(lists []labelList) (merged []order.Label) {
	if len(lists) == 1 {
		return slices.Clip(lists[0].labels)
	}
	type row struct {
		place int
		label order.Label
	}
	var rows []row
	for _, list := range lists {
		for i, label := range list.labels {
			rows = append(rows, row{list.places[i], label})
		}
	}
	slices.SortFunc(rows, func(a, b row) int { return cmp.Compare(a.place, b.place) })
	for _, r := range rows {
		merged = append(merged, r.label)
	}
	return merged
}

// withoutLateAuthorizations keeps a refund in force. Processors deliver events out of order,
// and a payment is never authorized after its refund. The row stays, for its reference.
func withoutLateAuthorizations(outcomes []order.Outcome) (kept []order.Outcome) {
	refunded := false
	for _, o := range outcomes {
		if !refunded || o.Result != order.Authorized {
			kept = append(kept, o)
		}
		refunded = refunded || o.Result == order.Refunded
	}
	return kept
}
