package monitor

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"regexp"
	"slices"
	"syscall"

	watermill "github.com/ThreeDotsLabs/watermill/message/router/middleware"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kerr"

	"sluice/app/internal/chore"
	"sluice/handlers/scoring/state"
	"sluice/middleware/fault"
	"sluice/middleware/health"
)

// postgresReasons are by SQLSTATE, or else by its class.
var postgresReasons = map[string]string{
	"08":    "the connection failed",
	"22":    "it refuses a value",
	"23":    "a constraint is violated",
	"25006": "it is read-only",
	"28":    "it refuses the login",
	"40":    "it rolled the transaction back",
	"42501": "a privilege is missing",
	"42P01": "a table is missing",
	"42":    "it refuses the statement",
	"53100": "its disk is full",
	"53300": "it has too many connections",
	"53":    "it is out of resources",
	"54":    "it has reached a limit, such as its stop against transaction id wraparound",
	"55P03": "a lock was not granted in time",
	"57014": "the statement was cancelled",
	"57":    "it is starting or stopping",
	"58":    "it has an I/O error",
	"P0":    "a trigger or function raised an error",
}

var redisReasons = map[string]string{
	"OOM":        "it is out of memory",
	"READONLY":   "it is a read-only replica",
	"MISCONF":    "it cannot save to its disk",
	"LOADING":    "it is loading its data",
	"NOREPLICAS": "it has too few replicas",
	"NOPERM":     "a permission is missing",
	"NOAUTH":     "it refuses the login",
	"WRONGPASS":  "it refuses the login",
	"WRONGTYPE":  "a key holds another program's data",
}

var (
	sqlState = regexp.MustCompile(`^[0-9A-Z]{5}$`)
	// A handler of one's own may give Outage anything as the name, such as a URL with a token.
	serverName = regexp.MustCompile(`^[A-Za-z][A-Za-z _-]{0,31}$`)
)

var noAnswerErrors = []error{context.DeadlineExceeded, os.ErrDeadlineExceeded, io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET}

// publicReason says why a job fails, in words that anyone may read.
// An error's own text may quote an order or a secret, so the reason is made only of fixed words and error codes.
func publicReason(err error) string {
	const seeMore = "; sluice verify and the log have the error"
	problem, found := errors.AsType[health.Problem](err)
	backlog, behind := errors.AsType[backlogProblem](err)
	pgErr, fromPostgres := errors.AsType[*pgconn.PgError](err)
	kafkaErr, fromKafka := errors.AsType[*kerr.Error](err)
	server, _ := fault.OutageOf(err)
	if !serverName.MatchString(server) {
		server = ""
	}
	switch {
	case found:
		return string(problem)
	case behind:
		return string(backlog)
	case errors.Is(err, state.ErrHeld):
		return state.HeldAdvice
	case errors.Is(err, chore.ErrPanic), is[watermill.RecoveredPanicError](err):
		return "it panics" + seeMore
	case errors.Is(err, pgconn.ErrReadOnlyConnection):
		return "postgres: " + postgresReasons["25006"]
	case fromPostgres && sqlState.MatchString(pgErr.Code):
		what := cmp.Or(postgresReasons[pgErr.Code], postgresReasons[pgErr.Code[:2]], "it answers with an error")
		return "postgres: " + what + " (SQLSTATE " + pgErr.Code + ")"
	case fromKafka:
		return "kafka: it answers " + kafkaErr.Message
	case errors.Is(err, fault.ErrTooLarge):
		return "kafka: " + fault.ErrTooLarge.Error()
	case is[*net.OpError](err), slices.ContainsFunc(noAnswerErrors, func(e error) bool { return errors.Is(err, e) }):
		return cmp.Or(server, "a server") + " does not answer"
	}
	for code, what := range redisReasons {
		if redis.HasErrorPrefix(err, code) {
			return "redis: " + what + " (" + code + ")"
		}
	}
	if server != "" {
		return "its calls to " + server + " keep failing" + seeMore
	}
	return "it keeps failing" + seeMore
}

func is[T error](err error) bool {
	_, ok := errors.AsType[T](err)
	return ok
}
