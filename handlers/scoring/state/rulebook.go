package state

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/handlers/scoring/rules"
	"sluice/middleware/postgres"
)

// Shared is the row of scoring_state, which all workers agree on.
type Shared struct {
	Number       int64  `db:"epoch"`
	Keyspace     string `db:"keyspace"`
	RulesVersion int64  `db:"rules_version"`
}

// Rulebook keeps the rules in PostgreSQL, so that all processes use the same.
type Rulebook struct {
	db    *sqlx.DB
	cards order.CardKey
	last  atomic.Pointer[version]
}

type version struct {
	number int64
	source []byte
	set    *rules.Set
}

// OpenRulebook brings the live rules up to date for a process that starts with
// a rules file, or with none if source is nil.
func OpenRulebook(ctx context.Context, db *sqlx.DB, source []byte) (*Rulebook, error) {
	err := changeState(ctx, db, func(tx *sqlx.Tx) error {
		if source == nil {
			return startWithBuiltin(ctx, tx)
		}
		return startWithFile(ctx, tx, string(source))
	})
	if err != nil {
		return nil, err
	}
	book := &Rulebook{db: db}
	_, _, err = book.Load(ctx)
	return book, err
}

// UseCardKey compiles the live rules anew, for orders whose cards the key fingerprints. Call it before the rulebook is shared.
func (b *Rulebook) UseCardKey(cards order.CardKey) {
	b.cards = cards
	last := b.last.Load()
	last.set, _ = b.Parse(last.source) // it compiled when it was loaded
}

// Parse compiles rules for this installation's orders.
func (b *Rulebook) Parse(source []byte) (*rules.Set, error) {
	return rules.ParseWithCards(source, b.cards)
}

// changeState waits for the inserts under way, and holds new ones back, while change runs.
func changeState(ctx context.Context, db *sqlx.DB, change func(*sqlx.Tx) error) error {
	return postgres.Classify(postgres.InTx(ctx, db, func(tx *sqlx.Tx) error {
		if err := lockState(ctx, tx); err != nil {
			return err
		}
		return change(tx)
	}))
}

// lockState takes a table lock, which queues fairly. A row lock could starve
// behind overlapping inserts.
func lockState(ctx context.Context, tx *sqlx.Tx) error {
	_, err := tx.ExecContext(ctx, `LOCK TABLE scoring_state IN EXCLUSIVE MODE`)
	return postgres.Classify(err)
}

// NextEpoch ensures that no order is stored, once tx has committed, by a
// worker that has not seen what tx changed. It holds up inserts, so call it last.
func NextEpoch(ctx context.Context, tx *sqlx.Tx) error {
	if err := lockState(ctx, tx); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `UPDATE scoring_state SET epoch = epoch + 1`)
	return postgres.Classify(err)
}

// Load reads the state and its rules.
func (b *Rulebook) Load(ctx context.Context) (Shared, *rules.Set, error) {
	var state Shared
	if err := b.db.GetContext(ctx, &state, `SELECT epoch, keyspace, rules_version FROM scoring_state`); err != nil {
		return state, nil, postgres.Classify(err)
	}
	if last := b.last.Load(); last != nil && last.number == state.RulesVersion {
		return state, last.set, nil
	}
	var source []byte
	if err := b.db.GetContext(ctx, &source, `SELECT source FROM rule_versions WHERE version = $1`, state.RulesVersion); err != nil {
		return state, nil, postgres.Classify(err)
	}
	set, err := b.Parse(source)
	if err != nil {
		return state, nil, fmt.Errorf("stored rules version %d: %w", state.RulesVersion, err)
	}
	b.last.Store(&version{state.RulesVersion, source, set})
	return state, set, nil
}

// Live returns the rules that were last loaded, also while PostgreSQL is down.
func (b *Rulebook) Live() (number int64, set *rules.Set) {
	last := b.last.Load()
	return last.number, last.set
}
