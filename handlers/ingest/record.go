package ingest

import (
	"context"
	"strconv"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"sluice/handlers/order"
	"sluice/middleware/consumer"
)

// timeFilledHeader marks a record whose created_at came from Sluice's clock.
const timeFilledHeader = "sluice_time_filled"

func encode(ctx context.Context, s *Submission) *message.Message {
	msg := consumer.NewMessage(ctx, s.Order.Customer, s.JSON)
	if !s.Order.TimeGiven {
		msg.Metadata[timeFilledHeader] = "1"
	}
	if s.Ordered {
		msg.Metadata[consumer.SequenceHeader] = "ordered"
	}
	return msg
}

// Decode validates a record of the orders topic, whoever wrote it.
func Decode(validator order.Validator, r consumer.Record) (order.Hashed, error) {
	validator.Record = true
	now := time.Now()
	o, err := validator.Parse(r.Payload, now)
	if err != nil {
		return order.Hashed{}, err
	}
	if o.ID == "" {
		o.ID = idAt(r.Origin)
	}
	// The timestamp is the writer's to choose, and may be missing. A replay has that of the first record.
	o.ArrivedAt = now.UTC().Truncate(time.Millisecond)
	if r.Timestamp.UnixMilli() > 0 {
		written := r.Timestamp.UTC().Truncate(time.Microsecond)
		ahead := r.Timestamp.After(now.Add(order.MaxAhead))
		if !o.TimeGiven && ahead {
			return order.Hashed{}, order.Invalid{{
				Field:   "created_at",
				Message: "is missing, and the record's timestamp is more than 5 minutes in the future",
			}}
		}
		if !o.TimeGiven {
			o.CreatedAt = written
		}
		if !ahead {
			o.ArrivedAt = written
		}
	}
	o.TimeGiven = o.TimeGiven && r.Headers[timeFilledHeader] == ""
	return o.Hashed(), nil
}

// IDOf returns the id that a record's order has, even if the order is not valid.
func IDOf(r consumer.Record) string {
	var id string
	_ = order.EachMember(string(r.Payload), func(name string, value order.Raw) { // what comes before a syntax error is enough
		if name == "id" {
			id, _ = value.Text() // an id that is not text is none
		}
	})
	if order.CheckID(id) != nil {
		return idAt(r.Origin)
	}
	return id
}

func idAt(o consumer.Origin) string {
	return order.DeriveID("record", o.Topic, strconv.Itoa(int(o.Partition)),
		strconv.FormatInt(o.Offset, 10), strconv.FormatInt(o.Timestamp.UnixMilli(), 10))
}
