package sink

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"

	"sluice/handlers/order"
	"sluice/middleware/postgres"
)

// admitSQL ends the transaction. Its arguments are numbers and hex digits, so they can be written into a statement.
const admitSQL = `SELECT admit_orders(%v, %v, %v, %v, %v)`

var insertOneSQL = func() string {
	placeholders := make([]any, copyColumnCount+5)
	for i := range placeholders {
		placeholders[i] = fmt.Sprint("$", i+1)
	}
	values := strings.Repeat(", %v", copyColumnCount)[2:]
	// The FROM clause stores the row before the counters are locked, as COPY does. The other order could deadlock.
	insert := `INSERT INTO orders (` + copyColumns + `) VALUES (` + values + `) RETURNING 1`
	return fmt.Sprintf(`WITH stored AS (`+insert+`) `+admitSQL+` FROM stored`, placeholders...)
}()

// buffers hold one batch's rows in COPY's format.
var buffers = sync.Pool{New: func() any { return &bytes.Buffer{} }}

// write is one round trip and one transaction. COPY costs half as much for each
// row as INSERT, but cannot be prepared, so INSERT is quicker for a lone row.
func (s *Store) write(ctx context.Context, rows []*Row, epoch int64) error {
	counts, added := map[order.Status]int64{}, sums{}
	for _, row := range rows {
		counts[row.Status]++
		added.add(row)
	}
	numbers := [...]int64{epoch, counts[order.Confirmed], counts[order.Review], counts[order.Declined]}
	sumsHex := hex.EncodeToString(added.json())
	t := tuples.Get().(*tuple)
	defer tuples.Put(t)

	if len(rows) == 1 {
		t.encode(rows[0], epoch)
		admission := make([]byte, 0, 64)
		for _, n := range numbers {
			admission = appendBigint(admission, n)
		}
		fields := append(fieldsOf(t.b[2:], admission), []byte(sumsHex))
		return postgres.WithConn(ctx, s.db, func(conn *pgx.Conn) error { return insertOne(ctx, conn, fields) })
	}

	data := buffers.Get().(*bytes.Buffer)
	data.Reset()
	data.WriteString(copyHeader)
	for _, row := range rows {
		t.encode(row, epoch)
		data.Write(t.b)
	}
	data.WriteString(copyTrailer)
	statement := fmt.Sprintf(`COPY orders (`+copyColumns+`) FROM STDIN (FORMAT binary); `+admitSQL,
		numbers[0], numbers[1], numbers[2], numbers[3], "'"+sumsHex+"'")
	return postgres.WithConn(ctx, s.db, func(conn *pgx.Conn) error {
		_, err := conn.PgConn().CopyFrom(ctx, data, statement)
		if err == nil { // after an error pgx may still be reading it
			buffers.Put(data)
		}
		return err
	})
}

// insertOne sends the fields as they are: a binary parameter has the form of a field of COPY.
func insertOne(ctx context.Context, conn *pgx.Conn, fields [][]byte) error {
	statement, err := conn.Prepare(ctx, insertOneSQL, insertOneSQL) // once for each connection
	if err == nil {
		_, err = conn.PgConn().ExecPrepared(ctx, statement.Name, fields, []int16{pgx.BinaryFormatCode}, nil).Close()
	}
	return err
}
