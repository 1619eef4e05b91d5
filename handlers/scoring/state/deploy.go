package state

import (
	"context"
	"fmt"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/audit"
	"sluice/handlers/scoring/windows"
	"sluice/handlers/sink"
	"sluice/middleware/fault"
	"sluice/middleware/postgres"
)

const errChangedMeanwhile = fault.Conflict("the rules or the windows were changed by someone else meanwhile; nothing was applied")

// Deployer changes the live rules.
type Deployer struct {
	Epochs *Epochs
	// Signals names those that this program registers. Rules that read any other are refused.
	Signals []string
}

// Apply makes source the live rules, as a new version unless it is the live one.
func (d *Deployer) Apply(ctx context.Context, source []byte) (Version, error) {
	return d.goLive(ctx, rememberLive, func(live Version) (Version, error) {
		if live.Source == string(source) {
			return live, nil
		}
		return Version{Source: string(source)}, nil
	})
}

// Rollback makes an earlier version live again. Without one it undoes the last
// change that is not undone yet, so that each call goes a step further back.
func (d *Deployer) Rollback(ctx context.Context, to int64) (Version, error) {
	if to != 0 {
		return d.goLive(ctx, rememberLive, func(Version) (Version, error) { return d.Version(ctx, to) })
	}
	return d.goLive(ctx, forgetLast, func(live Version) (Version, error) {
		err := d.Epochs.Rulebook.db.GetContext(ctx, &to, `SELECT coalesce(earlier_versions[cardinality(earlier_versions)], 0) FROM scoring_state`)
		if err != nil {
			return live, postgres.Classify(err)
		}
		if to == 0 {
			return live, fault.Conflict("no version was live before this one, so there is nothing to roll back to")
		}
		return d.Version(ctx, to)
	})
}

// stackChange is SQL for what a switch makes of the versions that rollbacks return to.
type stackChange string

const (
	rememberLive stackChange = `earlier_versions || rules_version`
	forgetLast   stackChange = `earlier_versions[:cardinality(earlier_versions) - 1]`
)

// goLive fills the windows that the chosen rules need, while scoring goes on
// under the old ones, and then switches all workers in one step.
func (d *Deployer) goLive(ctx context.Context, stack stackChange, choose func(live Version) (Version, error)) (next Version, err error) {
	var unused string // the keyspace that is left over, whichever way it ends
	err = d.Epochs.withBuildLock(ctx, func(tx *sqlx.Tx) error {
		state, liveRules, err := d.Epochs.Rulebook.Load(ctx)
		if err != nil {
			return err
		}
		live, err := d.Version(ctx, state.RulesVersion)
		if err != nil {
			return err
		}
		next, err = choose(live)
		if err != nil {
			return err
		}
		if next.Version == live.Version {
			// Whoever applies the built-in rules has chosen them, and keeps them across upgrades.
			_, err := tx.ExecContext(ctx, `UPDATE scoring_state SET follows_builtin = false WHERE follows_builtin`)
			return postgres.Classify(err)
		}
		set, err := d.Epochs.Rulebook.Parse([]byte(next.Source))
		if err != nil {
			return err
		}
		if err := set.CheckSignals(d.Signals); err != nil {
			return err
		}
		if state.Held() {
			return fault.Conflict(HeldAdvice)
		}
		if set.Layout().String() == liveRules.Layout().String() {
			return switchTo(ctx, tx, state, &next, state.Keyspace, stack)
		}
		unused = newKeyspaceName()
		if err := d.fillWhileScoring(ctx, tx, d.Epochs.builder(unused, set), d.Epochs.History(set)); err != nil {
			return err
		}
		if err := switchTo(ctx, tx, state, &next, unused, stack); err != nil {
			return err
		}
		// Should the commit fail, workers find their windows gone and rebuild them.
		unused = state.Keyspace
		return nil
	})
	if unused != "" {
		_ = d.Epochs.keyspace(unused).Drop(context.WithoutCancel(ctx)) // what is left expires
	}
	if err != nil {
		return next, err
	}
	if _, _, err := d.Epochs.Rulebook.Load(ctx); err != nil {
		return next, err
	}
	return d.Version(ctx, next.Version)
}

// fillWhileScoring fills new windows, and then adds the orders that are stored meanwhile. It blocks inserts
// only while it adds the last few, and from then until tx ends.
func (d *Deployer) fillWhileScoring(ctx context.Context, tx *sqlx.Tx, builder *windows.Builder, history History) error {
	const fewEnough, maxCatchUps = 5000, 4
	since, err := d.markEpoch(ctx)
	if err != nil {
		return err
	}
	catchUp := func() error {
		return history.stream(ctx, builder.Layout.ReadsFeedback(),
			func(s Stored) error { return builder.Add(ctx, s.Subject) },
			func(visit func(*sink.Row) error) error { return d.Epochs.Orders.EachSince(ctx, since, visit) })
	}
	if err := builder.Fill(ctx, history); err != nil {
		return err
	}
	before := 0
	for n := 0; n < maxCatchUps && builder.Orders-before > fewEnough; n++ {
		mark, err := d.markEpoch(ctx)
		if err != nil {
			return err
		}
		before = builder.Orders
		if err := catchUp(); err != nil {
			return err
		}
		since = mark
	}
	if err := lockState(ctx, tx); err != nil {
		return err
	}
	if err := catchUp(); err != nil {
		return err
	}
	return fault.Outage(fault.Redis, builder.Finish(ctx))
}

// markEpoch returns an epoch such that all orders of earlier ones are stored by now.
func (d *Deployer) markEpoch(ctx context.Context) (epoch int64, err error) {
	err = changeState(ctx, d.Epochs.Rulebook.db, func(tx *sqlx.Tx) error {
		return tx.GetContext(ctx, &epoch, `UPDATE scoring_state SET epoch = epoch + 1 RETURNING epoch`)
	})
	return epoch, err
}

// switchTo stores next if it is new, and makes it live as tx commits.
func switchTo(ctx context.Context, tx *sqlx.Tx, from Shared, next *Version, keyspace string, stack stackChange) error {
	if err := lockState(ctx, tx); err != nil {
		return err
	}
	action := "rules.rollback"
	if next.Version == 0 {
		action = "rules.apply"
		if err := tx.GetContext(ctx, &next.Version, `INSERT INTO rule_versions (source) VALUES ($1) RETURNING version`, next.Source); err != nil {
			return postgres.Classify(err)
		}
	}
	var switched bool
	err := tx.GetContext(ctx, &switched, `
		WITH switched AS (
			UPDATE scoring_state SET epoch = epoch + 1, rules_version = $1, keyspace = $2, follows_builtin = false,
				earlier_versions = `+string(stack)+`
			WHERE rules_version = $3 AND keyspace = $4 RETURNING true
		) SELECT EXISTS (SELECT FROM switched)`, next.Version, keyspace, from.RulesVersion, from.Keyspace)
	if err == nil && !switched {
		return errChangedMeanwhile
	}
	if err != nil {
		return postgres.Classify(err)
	}
	return recordSwitch(ctx, tx, action, from.RulesVersion, next.Version)
}

func recordSwitch(ctx context.Context, tx *sqlx.Tx, action string, from, to int64) error {
	return audit.Record(ctx, tx, audit.Change{Action: action, Subjects: []string{fmt.Sprint("rules:", to)}, Detail: struct {
		From int64 `json:"from_version"`
		To   int64 `json:"to_version"`
	}{from, to}})
}
