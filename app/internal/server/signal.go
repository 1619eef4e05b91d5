package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"github.com/alecthomas/kong"
	"github.com/prometheus/client_golang/prometheus"

	"sluice/handlers/order"
	"sluice/handlers/scoring"
)

// SignalValue is what a signal can answer.
type SignalValue interface {
	bool | string | int | int64 | float64 | Decimal
}

// Signal is a Go function that rules read as a feature: {signal: NAME}. If it
// fails, panics or is late, an order that would be confirmed goes to review.
type Signal[T SignalValue] struct {
	Name string
	// Read must not change the order. Its error's text becomes part of the verdict.
	Read func(context.Context, *Order) (T, error)
	// Deadline is how long one call may take: by default, 250 ms.
	Deadline time.Duration
	// Concurrency is the most calls that a process waits for at once: by default, 256.
	Concurrency int
}

// ErrNoValue is how a signal says that it has nothing to say of an order. The feature is then absent.
var ErrNoValue = errors.New("the signal has no value for this order")

// RegisterSignal adds a signal. Call it before Run, which reports what is wrong with it.
func RegisterSignal[T SignalValue](a *App, s Signal[T]) {
	if a.sealed.Load() {
		panic("sluice: signal " + s.Name + " was registered after Run had started")
	}
	err := errors.New("it needs Read")
	if s.Read != nil {
		err = a.signals.Add(s.Name, cmp.Or(s.Deadline, 250*time.Millisecond), cmp.Or(s.Concurrency, 256), s.value)
	}
	if err != nil {
		a.mistakes = append(a.mistakes, fmt.Errorf("signal %q: %w", s.Name, err))
	}
}

func (s Signal[T]) value(ctx context.Context, o *Order) (order.Value, error) {
	answer, err := s.Read(ctx, o)
	if errors.Is(err, ErrNoValue) {
		return order.Value{}, nil
	}
	if err != nil {
		return order.Value{}, err
	}
	var number Decimal
	switch v := any(answer).(type) {
	case bool:
		return order.BoolValue(v), nil
	case string:
		return order.TextValue(v), nil
	case float64:
		number, err = order.ParseDecimal(strconv.FormatFloat(v, 'f', 9, 64))
	default:
		number, err = order.ParseDecimal(fmt.Sprint(v))
	}
	if err != nil {
		return order.Value{}, fmt.Errorf("%v is not a number that rules can read", answer)
	}
	return order.NumberValue(number), nil
}

// SignalNames returns the signals that the setups register. It needs no server.
func SignalNames(setups ...Setup) []string {
	a := &App{log: slog.Default(), signals: scoring.NewSignals(prometheus.NewRegistry())}
	_ = kong.ApplyDefaults(&a.cfg) // fails only for a bad tag, and then no command runs
	for _, setup := range setups {
		setup(a)
	}
	return a.signals.Names()
}
