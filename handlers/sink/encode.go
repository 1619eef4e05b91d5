package sink

import (
	"bytes"
	"encoding/binary"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"sluice/handlers/order"
)

// Rows are written in COPY's binary format. pgx can do that too, but it boxes
// every value, which costs an eighth of a worker's time.
const (
	copyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	copyTrailer = "\xff\xff"
)

// copyColumns are in the order in which encode writes them.
var (
	copyColumns = strings.Join(order.NamesOf(order.TextFields), ", ") + `, status, verdict, base_currency, content_hash,
		quantity, score, rules_version, epoch, created_at, scored_at,
		history, price, base_amount, attributes, features, reasons, shadow, entities, arrived_at`
	copyColumnCount = strings.Count(copyColumns, ",") + 1
)

var tuples = sync.Pool{New: func() any { return &tuple{make([]byte, 0, 1024)} }}

func (t *tuple) encode(r *Row, epoch int64) {
	t.b = binary.BigEndian.AppendUint16(t.b[:0], uint16(copyColumnCount))
	for _, f := range order.TextFields {
		text := f.Get(&r.Order)
		t.field(text != "" || f.NotNull, func(b []byte) []byte { return append(b, text...) })
	}
	for _, s := range [...]string{string(r.Status), string(r.Verdict), r.BaseCurrency} {
		t.field(s != "", func(b []byte) []byte { return append(b, s...) })
	}
	t.field(true, func(b []byte) []byte { return append(b, r.Hash[:]...) })
	for _, n := range [...]int64{r.Quantity, r.Score, r.RulesVersion, epoch, timestamp(r.CreatedAt), timestamp(r.ScoredAt)} {
		t.b = appendBigint(t.b, n)
	}
	t.field(true, func(b []byte) []byte { return appendBool(b, r.History) })
	t.field(true, func(b []byte) []byte { return appendNumeric(b, r.Price) })
	t.field(r.BaseAmount.Kind == order.Number, func(b []byte) []byte { return appendNumeric(b, r.BaseAmount.Number) })
	t.field(len(r.Attributes) > 0, r.Attributes.AppendJSON)
	t.field(true, r.Features.AppendJSON)
	t.field(true, r.Reasons.AppendJSON)
	t.field(len(r.Shadow) > 0, r.Shadow.AppendJSON)
	t.field(true, func(b []byte) []byte {
		return appendBigints(b, entityKeys(make([]int64, 0, 16), &r.Order, periodOf(r.CreatedAt)))
	})
	t.field(!r.ArrivedAt.IsZero(), func(b []byte) []byte { return binary.BigEndian.AppendUint64(b, uint64(timestamp(r.ArrivedAt))) })
}

// tuple is one row in COPY's binary format.
type tuple struct{ b []byte }

// field appends a length-prefixed value, or null.
func (t *tuple) field(present bool, value func([]byte) []byte) {
	t.b = binary.BigEndian.AppendUint32(t.b, math.MaxUint32)
	if start := len(t.b); present {
		t.b = value(t.b)
		binary.BigEndian.PutUint32(t.b[start-4:], uint32(len(t.b)-start))
	}
}

// fieldsOf splits runs of length-prefixed values. A null is nil.
func fieldsOf(runs ...[]byte) [][]byte {
	fields := make([][]byte, 0, 2*copyColumnCount)
	for _, b := range runs {
		for len(b) > 0 {
			size := binary.BigEndian.Uint32(b)
			b = b[4:]
			if size == math.MaxUint32 {
				fields = append(fields, nil)
				continue
			}
			fields, b = append(fields, b[:size]), b[size:]
		}
	}
	return fields
}

// timestamp counts microseconds from the year 2000.
func timestamp(t time.Time) int64 { return t.UnixMicro() - 946_684_800_000_000 }

func appendBool(b []byte, v bool) []byte {
	if v {
		return append(b, 1)
	}
	return append(b, 0)
}

func appendBigint(b []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(b, 8), uint64(n))
}

func appendBigints(b []byte, all []int64) []byte {
	const dimensions, hasNulls, lowerBound = 1, 0, 1
	for _, n := range [...]int{dimensions, hasNulls, pgtype.Int8OID, len(all), lowerBound} {
		b = binary.BigEndian.AppendUint32(b, uint32(n))
	}
	for _, n := range all {
		b = appendBigint(b, n)
	}
	return b
}

// appendNumeric writes a number that is not negative, in groups of four digits
// counted from the decimal point.
func appendNumeric(b []byte, d order.Decimal) []byte {
	whole, fraction, _ := bytes.Cut(d.AppendJSON(make([]byte, 0, 48)), []byte("."))
	digits := append(make([]byte, 0, 64), "000"[:-len(whole)&3]...)
	digits = append(append(append(digits, whole...), fraction...), "000"[:-len(fraction)&3]...)
	const positive = 0
	for _, n := range [...]int{len(digits) / 4, (len(whole) - 1) / 4, positive, len(fraction)} {
		b = binary.BigEndian.AppendUint16(b, uint16(n))
	}
	for ; len(digits) > 0; digits = digits[4:] {
		var group uint16
		for _, digit := range digits[:4] {
			group = group*10 + uint16(digit-'0')
		}
		b = binary.BigEndian.AppendUint16(b, group)
	}
	return b
}
