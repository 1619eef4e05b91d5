package verify

import (
	"context"
	"errors"

	"sluice/handlers/scoring/rules"
	"sluice/handlers/scoring/state"
	"sluice/handlers/sink"
)

// restore stores the verdicts as they were announced. The windows do not count
// these rows, so scoring is held first, and stays held if the repair is cut short.
func (r *run) restore(ctx context.Context, verdicts []verdict) error {
	erased, err := r.erasedAmong(ctx, verdicts)
	if err != nil {
		return err
	}
	rows := make([]*sink.Row, len(verdicts))
	for i, v := range verdicts {
		set, err := r.rulesOf(ctx, v)
		if err != nil {
			return err
		}
		rows[i] = &sink.Row{Scored: *v.Scored, Hash: v.Hashed().Hash, BaseAmount: set.Facts(&v.Order).BaseAmount, BaseCurrency: set.Currency}
		if erased[v.ID] {
			rows[i].Scored = *v.Erase()
		}
	}
	for {
		shared, err := r.hold(ctx)
		if err != nil {
			return err
		}
		// The epoch moves if a process starts with other rules meanwhile.
		if err := r.Orders.InsertMissing(ctx, rows, shared.Number); !errors.Is(err, sink.ErrOldEpoch) {
			return err
		}
	}
}

// rulesOf finds the rules whose rates give an order's base amount, which its event does not
// carry. The live rules stand in for a version that was lost.
func (r *run) rulesOf(ctx context.Context, v verdict) (set *rules.Set, err error) {
	set, known := r.versions[v.RulesVersion]
	if !known {
		set, err = r.Epochs.Rulebook.AsOf(ctx, v.RulesVersion, v.ScoredAt)
		if err == nil && set == nil {
			_, set, err = r.Epochs.Rulebook.Load(ctx)
		}
		r.versions[v.RulesVersion] = set
	}
	return set, err
}

func (r *run) hold(ctx context.Context) (state.Shared, error) {
	for {
		shared, _, err := r.Epochs.Rulebook.Load(ctx)
		if err != nil || shared.Held() {
			return shared, err
		}
		if err := r.placeHold(ctx, shared); err != nil {
			return shared, err
		}
	}
}

// placeHold stops scoring until a repair. It also ends the console's sessions, as a restore brings back those that had signed out.
func (v *Verifier) placeHold(ctx context.Context, seen state.Shared) error {
	if err := v.Keys.EndAllSessions(ctx); err != nil {
		return err
	}
	return v.Epochs.Rulebook.Hold(ctx, seen)
}

// checkHold reports a hold on scoring, and ends it in a repair. It runs once all that Kafka can restore is stored.
func (r *run) checkHold(ctx context.Context) error {
	book := r.Epochs.Rulebook
	shared, _, err := book.Load(ctx)
	if err != nil || !shared.Held() {
		return err
	}
	r.addRepairable(ScoringHeld, "scoring", "it is held back until the database is repaired")
	if !r.Repair {
		return nil
	}
	lost, err := book.RetireLost(ctx)
	if err != nil {
		return err
	}
	shared, _, err = book.Load(ctx)
	if err != nil {
		return err
	}
	if len(lost) > 0 {
		r.note("the text of rules versions %v was lost with the database, and their numbers will not be used again; "+
			"scoring goes on under version %d, so check that it holds the rules you want", lost, shared.RulesVersion)
	}
	// Only outcomes are announced, so a charge that was pending or held would otherwise vanish.
	if err := r.Payments.HoldLost(ctx, r.Verdicts); err != nil {
		return err
	}
	r.note("if the database was restored, rewind the groups of payments and webhooks to the start, " +
		"as docs/operations/restore.md says under Restoring")
	return r.Epochs.Renew(ctx)
}
