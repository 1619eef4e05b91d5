// Package restore notices that PostgreSQL has been restored from an older backup, and keeps
// a process from charging or notifying until sluice verify --repair has brought the rest back.
package restore

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"sluice/handlers/scoring/state"
)

// Hold is a process's copy of whether the installation waits for a repair. The zero value is not held.
type Hold struct{ held atomic.Bool }

// Reason says why scoring is held and what to do, or is empty.
func (h *Hold) Reason() string {
	if h.held.Load() {
		return state.HeldAdvice
	}
	return ""
}

// Follow returns a chore that reloads the rules, and with them a hold that any process has placed or lifted.
func (h *Hold) Follow(rulebook *state.Rulebook, metrics prometheus.Registerer, log *slog.Logger) func(context.Context) error {
	gauge := promauto.With(metrics).NewGauge(prometheus.GaugeOpts{
		Name: "sluice_scoring_held", Help: "1 while scoring waits for sluice verify --repair.",
	})
	throttle := &rate.Sometimes{Interval: 30 * time.Second}
	return func(ctx context.Context) error {
		shared, _, err := rulebook.Load(ctx)
		if err != nil {
			return err
		}
		wasHeld := h.held.Swap(shared.Held())
		switch {
		case shared.Held():
			gauge.Set(1)
			throttle.Do(func() { log.Error(state.HeldAdvice) })
		case wasHeld:
			gauge.Set(0)
			log.Info("the database is repaired; scoring resumes")
		}
		return nil
	}
}

// Middleware makes a handler's messages wait during a hold.
func (h *Hold) Middleware(next message.HandlerFunc) message.HandlerFunc {
	return func(msg *message.Message) ([]*message.Message, error) {
		if h.held.Load() {
			return nil, state.ErrHeld
		}
		return next(msg)
	}
}

// Skip makes a chore do nothing during a hold.
func (h *Hold) Skip(do func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if h.held.Load() {
			return nil
		}
		return do(ctx)
	}
}

// Interrupt is Skip for a chore that runs for long: it also cancels the chore when a hold begins.
func (h *Hold) Interrupt(do func(context.Context) error) func(context.Context) error {
	return h.Skip(func(ctx context.Context) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		go func() {
			for ctx.Err() == nil && !h.held.Load() {
				time.Sleep(100 * time.Millisecond)
			}
			cancel()
		}()
		return do(ctx)
	})
}
