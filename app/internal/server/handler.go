package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/middleware"
	"sluice/middleware/consumer"
	"sluice/middleware/fault"
	"sluice/middleware/health"
)

type (
	// Setup adds handlers and signals to an App. No server has been reached yet.
	Setup = func(*App)

	// Handler handles the messages of one topic.
	Handler[T any] = consumer.Handler[T]
	// Record is a message before it is decoded.
	Record = consumer.Record
	// Key identifies a value for deduplication.
	Key = consumer.Key
	// Chore is a handler's background work.
	Chore = consumer.Chore
	// Tx is a transaction in Sluice's PostgreSQL database.
	Tx = sqlx.Tx

	// Event is a record on the topics of verdicts and payments.
	Event = order.Event
	// Order is one payment attempt.
	Order = order.Order
	// Decimal is an exact number.
	Decimal = order.Decimal
)

// Permanent marks an error that trying again cannot mend. The message becomes
// a dead letter at once.
func Permanent(err error) error { return fault.Permanent(err) }

// Outage marks an error as that of a server, which it names. The message waits
// for as long as it takes, and never becomes a dead letter.
func Outage(server string, err error) error { return fault.Outage(server, err) }

// KeyOf hashes the text that identifies a value.
func KeyOf(identity string) Key { return consumer.KeyOf([]byte(identity)) }

// Emit publishes a follow-up event to one of the handler's Emits: bytes as they
// are, and any other value as JSON. In Handle it returns once Kafka has the
// event. In HandleTx the event is sent if and only if the transaction commits.
func Emit(ctx context.Context, topic, key string, value any) error {
	return consumer.Emit(ctx, topic, key, value)
}

// Report is for a Chore that loops by itself. It tells how one round ended, so that
// the chore is listed as stuck while its rounds fail, and not for running long.
func Report(ctx context.Context, err error) { health.Report(ctx, err) }

// DB is Sluice's pool of connections to PostgreSQL.
func (a *App) DB() *sqlx.DB { return a.db }

// Log is the App's logger.
func (a *App) Log() *slog.Logger { return a.log }

// Topics returns the names that the App was given.
func (a *App) Topics() Topics { return a.cfg.Topics }

// registration is a Handler without its type.
type registration struct {
	name, topic, group string
	role               Role
	emits              []string
	usesOutbox         bool
	start              func(context.Context) error
	from               func(context.Context) (time.Time, error)
	chores             []Chore
	maxBatch           int
	add                addFunc
	// subscriber, if set, reads queue in place of a Kafka topic.
	subscriber message.Subscriber
	queue      string
}

// addFunc puts a handler on a router, inside all middleware.
type addFunc func(*message.Router, middleware.Policy, middleware.Route) (*message.Handler, error)

func addFuncOf[T any](h Handler[T]) addFunc {
	return func(router *message.Router, p middleware.Policy, r middleware.Route) (*message.Handler, error) {
		return middleware.AddHandler(router, p, r, h)
	}
}

// Register adds a handler. It needs a Name, a Topic, and Handle or HandleTx.
// Call it before Run, which reports what is wrong with it.
func Register[T any](a *App, h Handler[T]) {
	if a.sealed.Load() {
		panic("sluice: handler " + h.Name + " was registered after Run had started")
	}
	if h.Decode == nil {
		h.Decode = consumer.DecodeJSON[T]
	}
	r := registration{
		name: h.Name, topic: h.Topic, group: cmp.Or(h.Group, a.cfg.Group+"."+h.Name), role: cmp.Or(h.Role, Role(h.Name)),
		emits: h.Emits, usesOutbox: h.HandleTx != nil && len(h.Emits) > 0, start: h.Start, from: h.From, chores: h.Chores,
		maxBatch: h.BatchSize(), add: addFuncOf(h),
	}
	if err := cmp.Or(h.Check(), a.clash(r)); err != nil {
		a.mistakes = append(a.mistakes, fmt.Errorf("handler %q: %w", h.Name, err))
		return
	}
	a.registered = append(a.registered, r)
}

func (a *App) clash(r registration) error {
	if r.name == consumer.UnknownHandler || r.name == string(RoleDeadLetters) {
		return errors.New("that name is reserved")
	}
	for _, topic := range []string{a.cfg.DeadLettersTopic, a.cfg.ReplaysTopic} {
		if r.topic == topic || slices.Contains(r.emits, topic) {
			return fmt.Errorf("the topic %s is Sluice's own; return an error to make a dead letter", topic)
		}
	}
	taken := []string{a.cfg.lettersGroup()}
	for _, other := range a.registered {
		if other.name == r.name {
			return errors.New("another handler has that name")
		}
		taken = append(taken, other.group, other.group+replaysSuffix)
	}
	if slices.Contains(taken, r.group) || slices.Contains(taken, r.group+replaysSuffix) {
		return fmt.Errorf("another handler reads in the group %s, and each would see only some of the messages", r.group)
	}
	return nil
}

// handlers returns those that this process runs.
func (a *App) handlers() []registration {
	return slices.DeleteFunc(slices.Clone(a.registered), func(r registration) bool { return !a.cfg.has(r.role) })
}

// seal ends registration, and says what was wrong with it.
func (a *App) seal() error {
	a.sealed.Store(true)
	known := []Role{RoleAPI, RoleDeadLetters, RoleLedger}
	for _, r := range a.registered {
		known = append(known, r.role)
	}
	slices.Sort(known)
	known = slices.Compact(known)
	for _, role := range a.cfg.Roles {
		if !slices.Contains(known, role) {
			a.mistakes = append(a.mistakes, fmt.Errorf("SLUICE_ROLES: there is no role %q; the roles are %v", role, known))
		}
	}
	if a.ruleSet != nil && a.cfg.has(RoleScore) {
		if err := a.ruleSet.CheckSignals(a.signals.Names()); err != nil {
			a.mistakes = append(a.mistakes, fmt.Errorf("%s:\n%w", a.cfg.Rules, err))
		}
	}
	return errors.Join(a.mistakes...)
}
