package sink

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/middleware/postgres"
)

const rewriteBatch = 2000

// Rewrite looks at the next orders by id, and updates those that hold a card number or whose entity keys are outdated.
// It returns the last id, or "" at the end.
func Rewrite(ctx context.Context, tx *sqlx.Tx, cards order.CardKey, after string) (last string, changed int, err error) {
	var batch []struct {
		record
		Entities []byte
	}
	err = tx.SelectContext(ctx, &batch, `
		SELECT `+orderColumns+`, to_json(entities) AS entities FROM orders WHERE id > $1 ORDER BY id LIMIT $2`,
		postgres.Replan, after, rewriteBatch)
	if err != nil {
		return "", 0, err
	}
	var withCards []string
	var respelt []rewritten
	for i := range batch {
		row, err := batch[i].row()
		if err != nil {
			return "", 0, err
		}
		var stored []int64
		if err := decode(batch[i].Entities, &stored); err != nil {
			return "", 0, err
		}
		last = row.ID
		if cards.ProtectScored(&row.Scored) {
			withCards = append(withCards, row.ID)
		} else if keys := entitiesOf(row); !slices.Equal(keys, stored) {
			respelt = append(respelt, rewritten{ID: row.ID, Entities: keys})
		}
	}
	if err := update(ctx, tx, respelt, `entities = given.entities`); err != nil {
		return "", 0, err
	}
	return last, len(withCards) + len(respelt), protectCards(ctx, tx, cards, withCards)
}

func entitiesOf(row *Row) []int64 { return entityKeys(nil, &row.Order, periodOf(row.CreatedAt)) }

// rewritten is what a row is to hold.
type rewritten struct {
	ID       string        `json:"id"`
	Entities []int64       `json:"entities"`
	Hash     []byte        `json:"hash,omitzero"`
	Order    *order.Scored `json:"o,omitzero"`
}

func protectCards(ctx context.Context, tx *sqlx.Tx, cards order.CardKey, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	var records []record
	err := tx.SelectContext(ctx, &records, `
		SELECT `+allColumns+` FROM orders WHERE id = ANY($1) ORDER BY id FOR UPDATE`, postgres.Replan, ids)
	if err != nil {
		return err
	}
	rows := make([]rewritten, len(records))
	for i := range records {
		row, err := records[i].row()
		if err != nil {
			return err
		}
		// The old hash would give the number away to anyone who tried them all.
		if cards.ProtectScored(&row.Scored) && !row.KeepsSentHash {
			row.Hash = row.Order.Hash()
		}
		rows[i] = rewritten{row.ID, entitiesOf(row), row.Hash[:], &row.Scored}
	}
	personal := forEachField(order.PersonalFields, func(f *order.FieldSpec) string { return f.Name + ` = o->>'` + f.Name + `'` })
	return update(ctx, tx, rows, personal+`,
		entities = given.entities, content_hash = decode(given.hash, 'base64'), attributes = o->'attributes',
		features = o->'features', reasons = o->'reasons', shadow = o->'shadow', review = o->'review'`)
}

// update leaves alone a row that has been erased meanwhile.
func update(ctx context.Context, tx *sqlx.Tx, rows []rewritten, assignments string) error {
	if len(rows) == 0 {
		return nil
	}
	encoded, err := json.Marshal(rows)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `UPDATE orders SET `+assignments+`
		FROM json_to_recordset($1) AS given (id text, entities bigint[], hash text, o json)
		WHERE orders.id = given.id AND orders.customer <> ''`, postgres.Replan, encoded)
	return err
}
