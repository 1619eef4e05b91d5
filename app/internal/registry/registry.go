// Package registry collects the handlers and signals of a program, and what is wrong with them.
package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/app/internal/config"
	"sluice/handlers/order"
	"sluice/handlers/scoring"
	"sluice/handlers/scoring/rules"
	"sluice/middleware/consumer"
)

// Registry takes handlers and signals until it is sealed.
type Registry struct {
	cfg config.Config
	// These two handlers can be made only once the servers are up, so their names and groups are reserved.
	score, deadLetters Spec

	handlers []Handler
	signals  *scoring.Signals
	problems []error
	sealed   atomic.Bool
}

// New returns a Registry that knows only of scoring and of the handler that stores dead letters.
func New(cfg config.Config, metrics prometheus.Registerer) *Registry {
	r := &Registry{
		cfg: cfg,
		score: Spec{
			Name: string(config.RoleScore), Role: config.RoleScore,
			Topic: cfg.OrdersTopic, Group: cfg.Group, Emits: []string{cfg.DecidedTopic},
		},
		deadLetters: Spec{
			Name: string(config.RoleDeadLetters), Role: config.RoleDeadLetters,
			Topic: cfg.DeadLettersTopic, Group: cfg.GroupOf(config.RoleDeadLetters),
		},
		signals: scoring.NewSignals(metrics),
	}
	// A bad name of the orders topic is reported with the other problems, before any server is waited for.
	standIn := consumer.Handler[any]{Name: r.score.Name, Topic: r.score.Topic, Handle: func(context.Context, any) error { return nil }}
	if err := standIn.Check(); err != nil {
		r.problems = append(r.problems, fmt.Errorf("handler %q: %w", standIn.Name, err))
	}
	return r
}

// Add adds the handler of a Kafka topic. Seal reports what is wrong with it.
func Add[T any](r *Registry, h consumer.Handler[T]) {
	r.panicIfSealed("handler", h.Name)
	handler := NewHandler(r.cfg.Topics, h)
	if err := cmp.Or(h.Check(), r.conflict(handler.Spec)); err != nil {
		r.problems = append(r.problems, fmt.Errorf("handler %q: %w", h.Name, err))
		return
	}
	r.handlers = append(r.handlers, handler)
}

// AddForQueue adds a built-in handler that reads a queue. Its replays still come through Kafka.
func AddForQueue[T any](r *Registry, h consumer.Handler[T], queue Queue) {
	handler := NewHandler(r.cfg.Topics, h)
	handler.Queue = &queue
	r.handlers = append(r.handlers, handler)
}

// Signal is a function that rules read as a feature.
type Signal struct {
	Name        string
	Deadline    time.Duration
	Concurrency int
	Read        func(context.Context, *order.Order) (order.Value, error)
}

// AddSignal adds a signal. Seal reports what is wrong with it.
func (r *Registry) AddSignal(s Signal) {
	r.panicIfSealed("signal", s.Name)
	err := errors.New("it needs Read")
	if s.Read != nil {
		err = r.signals.Add(s.Name, s.Deadline, s.Concurrency, s.Read)
	}
	if err != nil {
		r.problems = append(r.problems, fmt.Errorf("signal %q: %w", s.Name, err))
	}
}

func (r *Registry) panicIfSealed(kind, name string) {
	if r.sealed.Load() {
		panic("sluice: " + kind + " " + name + " was registered after Run had started")
	}
}

// conflict returns an error if s takes a name, a topic or a group that is not free.
func (r *Registry) conflict(s Spec) error {
	if s.Name == consumer.UnknownHandler || s.Name == r.deadLetters.Name {
		return errors.New("that name is reserved")
	}
	for _, topic := range []string{r.cfg.DeadLettersTopic, r.cfg.ReplaysTopic} {
		if s.Topic == topic || slices.Contains(s.Emits, topic) {
			return fmt.Errorf("the topic %s is Sluice's own; return an error to make a dead letter", topic)
		}
	}
	var taken []string
	for _, other := range r.Specs() {
		if other.Name == s.Name {
			return errors.New("another handler has that name")
		}
		taken = append(taken, other.Groups()...)
	}
	for _, group := range s.Groups() {
		if slices.Contains(taken, group) {
			return fmt.Errorf("another handler reads in the group %s, and each would see only some of the messages", s.Group)
		}
	}
	return nil
}

// Seal ends registration. Its error names each bad handler or signal, each role in the
// configuration that no handler has, and each signal that the rules, if any, read in vain.
func (r *Registry) Seal(ruleSet *rules.Set) error {
	r.sealed.Store(true)
	problems := slices.Clone(r.problems)
	known := []consumer.Role{config.RoleAPI, config.RoleLedger}
	for _, s := range r.Specs() {
		known = append(known, s.Role)
	}
	slices.Sort(known)
	known = slices.Compact(known)
	for _, role := range r.cfg.Roles {
		if !slices.Contains(known, role) {
			problems = append(problems, fmt.Errorf("SLUICE_ROLES: there is no role %q; the roles are %v", role, known))
		}
	}
	if ruleSet != nil && r.cfg.HasRole(config.RoleScore) {
		if err := ruleSet.CheckSignals(r.signals.Names()); err != nil {
			problems = append(problems, fmt.Errorf("%s:\n%w", r.cfg.Rules, err))
		}
	}
	return errors.Join(problems...)
}

// Signals returns those that were added.
func (r *Registry) Signals() *scoring.Signals { return r.signals }

// LocalHandlers returns the added handlers that this process runs.
func (r *Registry) LocalHandlers() []Handler {
	return slices.DeleteFunc(slices.Clone(r.handlers), func(h Handler) bool { return !r.cfg.HasRole(h.Role) })
}

// Specs describes every handler of the program, whichever process runs it.
func (r *Registry) Specs() []Spec {
	specs := []Spec{r.score}
	for _, h := range r.handlers {
		specs = append(specs, h.Spec)
	}
	return append(specs, r.deadLetters)
}

// Topics lists those that any handler reads or writes. It may name one twice.
func (r *Registry) Topics() (topics []string) {
	for _, s := range r.Specs() {
		if s.Topic != "" {
			topics = append(topics, s.Topic)
		}
		topics = append(topics, s.Emits...)
	}
	return topics
}

// LocalGroups lists the consumer groups that this process joins.
func (r *Registry) LocalGroups() (groups []string) {
	for _, s := range r.Specs() {
		if r.cfg.HasRole(s.Role) {
			groups = append(groups, s.Groups()...)
		}
	}
	return groups
}

// LocalRoles lists what this process does.
func (r *Registry) LocalRoles() (roles []consumer.Role) {
	all := []consumer.Role{config.RoleAPI, config.RoleDeadLetters}
	for _, s := range r.Specs() {
		all = append(all, s.Role)
	}
	for _, role := range all {
		if r.cfg.HasRole(role) && !slices.Contains(roles, role) {
			roles = append(roles, role)
		}
	}
	return roles
}
