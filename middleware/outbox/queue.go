package outbox

import (
	"database/sql"

	wmsql "github.com/ThreeDotsLabs/watermill-sql/v3/pkg/sql"
	"github.com/ThreeDotsLabs/watermill/message"
)

// queue makes watermill-sql's table a work queue: many rows are read as one
// message, and deleted when it is acknowledged. The default adapters keep every
// row, stall behind any open transaction, and track their position by transaction
// id, which a restored database does not keep.
type queue struct {
	wmsql.DefaultPostgreSQLSchema
}

func newQueue() queue {
	return queue{wmsql.DefaultPostgreSQLSchema{GenerateMessagesTableName: func(string) string { return table }}}
}

func (queue) SelectQuery(string, string, wmsql.OffsetsAdapter) wmsql.Query {
	return wmsql.Query{Query: `
		WITH locked AS (
			SELECT "offset", payload FROM outbox ORDER BY "offset" LIMIT 500 FOR UPDATE SKIP LOCKED
		), sized AS (
			SELECT *, sum(octet_length(payload::text)) OVER (ORDER BY "offset") - octet_length(payload::text) AS before FROM locked
		)
		SELECT max("offset"), array_agg("offset")::text, json_agg(payload ORDER BY "offset")
		FROM sized WHERE before < 4000000 HAVING count(*) > 0`}
}

func (queue) UnmarshalMessage(from wmsql.Scanner) (wmsql.Row, error) {
	var row wmsql.Row
	var offsets string
	err := from.Scan(&row.Offset, &offsets, &row.Payload)
	row.Msg, row.ExtraData = message.NewMessage("", row.Payload), map[string]any{"offsets": offsets}
	return row, err
}

func (queue) AckMessageQuery(_ string, row wmsql.Row, _ string) wmsql.Query {
	return wmsql.Query{Query: `DELETE FROM outbox WHERE "offset" = ANY($1::text::bigint[])`, Args: []any{row.ExtraData["offsets"]}}
}

func (queue) SubscribeIsolationLevel() sql.IsolationLevel { return sql.LevelReadCommitted }

// A queue stores no offset, so it needs none of these.

func (queue) ConsumedMessageQuery(string, wmsql.Row, string, []byte) wmsql.Query {
	return wmsql.Query{}
}
func (queue) NextOffsetQuery(string, string) wmsql.Query            { return wmsql.Query{} }
func (queue) BeforeSubscribingQueries(string, string) []wmsql.Query { return nil }
