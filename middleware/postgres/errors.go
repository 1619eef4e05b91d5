// Package postgres has what all SQL in Sluice shares: transactions, a leased queue, and the classification of errors.
package postgres

import (
	"errors"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"sluice/middleware/fault"
)

// Classify marks a query's error by its SQLSTATE. Only errors about the data blame
// the message: a full disk, a read-only replica or a missing grant would fail any message alike.
func Classify(err error) error {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || isServerFault(pgErr) {
		return fault.Outage(fault.Postgres, err)
	}
	switch class(pgErr) {
	case "22", "23", "54": // bad data, a broken constraint, past a limit
		return fault.Permanent(err)
	case "P0": // raised by a trigger, so a retry may or may not help
		return err
	}
	return fault.Outage(fault.Postgres, err)
}

func class(err *pgconn.PgError) string { return err.Code[:min(2, len(err.Code))] }

// valueLimits are the source files in which PostgreSQL refuses one value or row as too large. Only the file
// tells these apart: SQLSTATE 54000 also covers wraparound, a full table and a full NOTIFY queue, and messages are translated.
var valueLimits = []string{
	"nbtutils.c", "indextuple.c", "ginentrypage.c", "gistutil.c", "hashinsert.c", "spgdoinsert.c", "hio.c",
	"jsonb.c", "jsonb_util.c", "arrayfuncs.c", "arrayutils.c", "stringinfo.c", "mbutils.c", "oracle_compat.c", "tsvector.c", "to_tsany.c",
}

// isServerFault reports whether the error is about the server's state, whatever the statement was.
func isServerFault(err *pgconn.PgError) bool {
	switch err.Code {
	case "54000":
		return !slices.Contains(valueLimits, err.File)
	case "23514":
		return err.Routine == "ExecFindPartition" // nobody has made the next partition
	case "2200H", "25006", "XX001", "XX002": // a sequence at its end, read-only, corrupt data or index
		return true
	case "57014": // cancelled, perhaps for being slow with this one message
		return false
	}
	// A broken connection, no disk, memory or connections, a shutdown, an I/O error.
	return slices.Contains([]string{"08", "53", "57", "58"}, class(err))
}

// IsServerFault reports whether err is PostgreSQL's, and about its own state.
func IsServerFault(err error) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	return ok && isServerFault(pgErr)
}
