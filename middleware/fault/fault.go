// Package fault has the classes of error that decide what happens next: wait, give up, or tell the caller.
package fault

import "errors"

// The servers, as logs and /ready name them.
const (
	Kafka    = "kafka"
	Postgres = "postgres"
	Redis    = "redis"
	RabbitMQ = "rabbitmq"
)

// Conflict refuses an action that the present state does not allow. Its text is for the caller.
type Conflict string

func (c Conflict) Error() string { return string(c) }

// NotFound refuses an action on something that does not exist. Its text is for the caller.
type NotFound string

func (n NotFound) Error() string { return string(n) }

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks an error that trying again cannot fix. The message becomes
// a dead letter at once.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

// IsPermanent reports whether err was marked by Permanent.
func IsPermanent(err error) bool {
	_, ok := errors.AsType[permanentError](err)
	return ok
}

type outageError struct {
	server string
	err    error
}

func (e outageError) Error() string { return e.server + ": " + e.err.Error() }
func (e outageError) Unwrap() error { return e.err }

// Outage marks an error as a server's and not the message's. The message waits
// for as long as it takes, and never becomes a dead letter.
func Outage(server string, err error) error {
	if err == nil || IsOutage(err) {
		return err
	}
	return outageError{server, err}
}

// OutageOf names the server, if err was marked by Outage.
func OutageOf(err error) (server string, ok bool) {
	outage, ok := errors.AsType[outageError](err)
	return outage.server, ok
}

// IsOutage reports whether err was marked by Outage.
func IsOutage(err error) bool {
	_, ok := OutageOf(err)
	return ok
}

// NotOutage reports whether a message may be to blame for err.
func NotOutage(err error) bool { return !IsOutage(err) }

// IsFinal reports whether err makes a dead letter at once.
func IsFinal(err error) bool { return IsPermanent(err) && !IsOutage(err) }

// ErrTooLarge is how a publisher says that a topic will never take a message.
var ErrTooLarge = errors.New("the message is larger than the topic allows")
