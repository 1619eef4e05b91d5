package verify

import (
	"context"

	"sluice/handlers/ingest"
	"sluice/handlers/order"
	"sluice/handlers/sink"
	"sluice/middleware/consumer"
)

// checkRecords checks that each order whose offset is committed has a row or a dead letter.
func (r *run) checkRecords(ctx context.Context) error {
	return r.Kafka.Read(ctx, r.Incoming.Topic, r.passed, func(records []consumer.Record) error {
		r.Checked.Records += int64(len(records))
		ids := make([]string, len(records))
		for i, record := range records {
			ids[i] = ingest.IDOf(record)
		}
		rows, err := r.Orders.FindAll(ctx, ids)
		if err != nil {
			return err
		}
		var rowless []consumer.DeadLetter
		for i, record := range records {
			if !r.storedAs(record, rows[i]) {
				rowless = append(rowless, consumer.DeadLetter{Record: record, Handler: r.Handler})
			}
		}
		if len(rowless) == 0 {
			return nil
		}
		return r.reportLostRecords(ctx, rowless)
	})
}

// storedAs reports whether the row is the record's own, and not that of another order with the same id.
func (r *run) storedAs(record consumer.Record, row *sink.Row) bool {
	if row == nil {
		return false
	}
	// The default currency is the one that it had when it was scored.
	o, err := ingest.Decode(order.Validator{Currency: row.Currency, Cards: r.Cards}, record)
	if err != nil {
		return len(r.Cards) == 0 // without the key, a full number cannot be compared
	}
	// A retry may bring the fingerprint of a token that is stored under the hash that it was sent with.
	return o.Repeats(row.Hash, row.CreatedAt) || o.Repeats(row.Order.Hash(), row.CreatedAt)
}

// reportLostRecords reports the records that are neither dead letters nor already named as missing rows.
func (r *run) reportLostRecords(ctx context.Context, rowless []consumer.DeadLetter) error {
	letters, err := r.Letters.Lookup(ctx, rowless)
	if err != nil {
		return err
	}
	var keys []string
	for _, l := range rowless {
		keys = append(keys, recordKey(l.Origin))
		if !r.Repair { // a repair has stored the missing rows by now
			keys = append(keys, orderKey(ingest.IDOf(l.Record)))
		}
	}
	explained, err := r.scratch.explained(ctx, keys)
	if err != nil {
		return err
	}
	for i, l := range rowless {
		id := ingest.IDOf(l.Record)
		if !letters[i].Stored && !explained[recordKey(l.Origin)] && !explained[orderKey(id)] {
			r.addUnrepairable(LostRecord, position(l.Origin), "the group has passed order %q, which is neither a row nor a dead letter", id)
		}
	}
	return nil
}
