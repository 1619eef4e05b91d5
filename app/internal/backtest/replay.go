package backtest

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"sluice/handlers/order"
	"sluice/handlers/scoring/engine"
	"sluice/handlers/scoring/rules"
)

// Plan says what to try on which orders.
type Plan struct {
	Source Source
	// AllHistory promises that every order of the Source is history, so fewer need be read.
	AllHistory bool
	Rules      *rules.Set
	// Against, if not nil, is scored too, for comparison.
	Against *rules.Set
	// The orders in [From, To) are scored, and earlier ones only fill the windows.
	// A zero time leaves that end open.
	From, To time.Time
	// AsOf is the time up to which the labels are complete.
	AsOf time.Time
	// MemoryLimit is about how many bytes the windows may take at once. Zero is no limit.
	MemoryLimit int64
	// Progress, if not nil, hears how many more orders are done. It is never called during a visit.
	Progress func(orders int)
}

// Trial is what the rules made of one past order.
type Trial struct {
	ID        string    `json:"id"`
	CreatedAt time.Time `json:"created_at"`
	// Amount is in the rules' currency, and nil without a rate.
	Amount *order.Decimal `json:"amount,omitempty"`
	// Unconverted is the order's own amount, if there is no rate.
	Unconverted *order.Unconverted `json:"unconverted,omitempty"`
	Truth       Truth              `json:"truth" enum:"fraud,genuine,unknown"`
	order.Decision
	// Against is the verdict of the other rules.
	Against order.Status `json:"against,omitempty"`
}

// ErrMemoryLimit ends a sentence that names what is too large for any number of passes.
var ErrMemoryLimit = errors.New("would need more memory than a backtest may use")

// Replay visits each order of the period once, oldest first. The Trial is valid only during the visit.
// If the windows outgrow the MemoryLimit, it goes on in several passes, with the same results.
func (p Plan) Replay(ctx context.Context, visit func(*Trial) error) error {
	p.MemoryLimit = cmp.Or(p.MemoryLimit, math.MaxInt64)
	resume := &resumption{visit: visit, progress: p.Progress}
	p.Progress = resume.advance
	err := p.replayAtOnce(ctx, resume.first)
	if !errors.Is(err, errWindowsFull) || resume.failed != nil {
		return cmp.Or(resume.failed, err)
	}
	resume.done = 0
	slices.Sort(resume.latestIDs)
	return p.replayInPasses(ctx, resume.again)
}

// resumption lets a second replay go on where the first stopped.
type resumption struct {
	visit    func(*Trial) error
	progress func(int)
	failed   error
	// The newest orders that were visited. Counting them would not do, as the source may gain some meanwhile.
	latest         time.Time
	latestIDs      []string
	done, reported int
}

func (r *resumption) first(t *Trial) error {
	if !t.CreatedAt.Equal(r.latest) {
		r.latest, r.latestIDs = t.CreatedAt, r.latestIDs[:0]
	}
	r.latestIDs = append(r.latestIDs, t.ID)
	r.failed = r.visit(t)
	return r.failed
}

func (r *resumption) again(t *Trial) error {
	_, visited := slices.BinarySearch(r.latestIDs, t.ID)
	if visited || t.CreatedAt.Before(r.latest) {
		return nil
	}
	return r.visit(t)
}

func (r *resumption) advance(orders int) {
	r.done += orders
	if r.progress != nil && r.done > r.reported {
		r.progress(r.done - r.reported)
		r.reported = r.done
	}
}

func (p Plan) sets() []*rules.Set {
	if p.Against == nil {
		return []*rules.Set{p.Rules}
	}
	return []*rules.Set{p.Rules, p.Against}
}

// readSource visits every order that can bear on the period.
func (p Plan) readSource(ctx context.Context, visit func(Past) error) error {
	from := p.From
	for _, set := range p.sets() {
		earliest := newScorer(set, slotsByEntity(set)).earliest(p.From, p.AllHistory)
		if earliest.Before(from) {
			from = earliest
		}
	}
	return p.Source(ctx, from, cmp.Or(p.To, Never), visit)
}

func (p Plan) wants(past *Past) bool { return !past.CreatedAt.Before(p.From) }

func (p Plan) trial(past *Past, o *engine.Order) Trial {
	truth := past.truth(p.AsOf.Add(-p.Rules.GenuineAfter))
	t := Trial{ID: past.ID, CreatedAt: past.CreatedAt, Truth: truth, Decision: o.Decision(p.Rules)}
	if o.BaseAmount.Kind == order.Number {
		t.Amount = new(o.BaseAmount.Number)
	} else {
		t.Unconverted = &order.Unconverted{Currency: past.Currency, Orders: 1, Amount: past.Amount()}
	}
	return t
}
