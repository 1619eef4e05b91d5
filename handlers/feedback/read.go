package feedback

import (
	"cmp"
	"context"
	"slices"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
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

// read returns what has been said of the orders, by id.
func read(ctx context.Context, db sqlx.QueryerContext, ids []string) (map[string]Given, error) {
	// Planned each time: a plan cached while the tables were empty would scan them.
	rows, err := db.QueryContext(ctx, readSQL, postgres.Replan, ids)
	if err != nil {
		return nil, postgres.Classify(err)
	}
	defer rows.Close()
	outcomes, labels := map[string][]order.Outcome{}, map[target]labelList{}
	for place := 0; rows.Next(); place++ {
		var orderID string
		var o order.Outcome
		var fraud bool
		if err := rows.Scan(&orderID, &o.Reference, &o.At, &o.Result, &o.Code, &fraud); err != nil {
			return nil, err
		}
		o.At = o.At.UTC()
		if o.Result != "" {
			outcomes[orderID] = append(outcomes[orderID], o)
			continue
		}
		named := target{orderID, o.Reference}
		list := labels[named]
		labels[named] = labelList{append(list.labels, order.Label{Fraud: fraud, KnownAt: o.At}), append(list.places, place)}
	}
	all := map[string]Given{}
	for _, id := range ids {
		lists := labelsOf(id, outcomes[id], labels)
		if len(lists) > 0 || len(outcomes[id]) > 0 {
			all[id] = Given{mergeLabels(lists), withoutLateAuthorizations(outcomes[id])}
		}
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
