package verify

import (
	"context"
	"fmt"

	"sluice/handlers/ingest"
	"sluice/handlers/order"
	"sluice/handlers/sink"
	"sluice/middleware/consumer"
)

// checkRecords wants a row or a dead letter for each order that the workers have passed.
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
		return r.accountFor(ctx, rowless)
	})
}

// storedAs tells a record's own row from that of another order under its id.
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

// accountFor reports the records that are neither dead letters nor already named as missing rows.
func (r *run) accountFor(ctx context.Context, rowless []consumer.DeadLetter) error {
	standings, err := r.Letters.Lookup(ctx, rowless)
	if err != nil {
		return err
	}
	var keys []string
	for _, l := range rowless {
		keys = append(keys, recordKey(l.Origin))
		if !r.Repair { // which has stored them
			keys = append(keys, orderKey(ingest.IDOf(l.Record)))
		}
	}
	explained, err := r.scratch.explained(ctx, keys)
	if err != nil {
		return err
	}
	for i, l := range rowless {
		if id := ingest.IDOf(l.Record); !standings[i].Stored && !explained[recordKey(l.Origin)] && !explained[orderKey(id)] {
			r.add(Difference{Kind: LostRecord, Subject: place(l.Origin), Detail: fmt.Sprintf("the group has passed order %q, which is neither a row nor a dead letter", id)})
		}
	}
	return nil
}
