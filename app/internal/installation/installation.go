// Package installation brings a database up to date, and reads which installation of Sluice it belongs to.
package installation

import (
	"context"
	"errors"
	"log/slog"

	"github.com/jmoiron/sqlx"

	"sluice/app/internal/upgrade"
	"sluice/handlers/order"
	"sluice/handlers/scoring/state"
	"sluice/middleware/fault"
	"sluice/migrations"
)

// Installation is what all processes on one database share.
type Installation struct {
	// RedisPrefix starts every Redis key, so that installations can share a server.
	RedisPrefix string
	// HasCardKey is set once any process has started with a card key.
	HasCardKey bool
	Rulebook   *state.Rulebook
}

var errOtherCardKey = errors.New("SLUICE_CARD_KEY is not the key that this database was first used with; " +
	"the same card would get another fingerprint")

// Prepare migrates a database, which may be empty, and applies the source of a rules file if one is given.
func Prepare(ctx context.Context, db *sqlx.DB, cards order.CardKey, rules []byte, log *slog.Logger) (Installation, error) {
	err := migrations.Apply(ctx, db.DB)
	if errors.Is(err, migrations.ErrNewer) {
		return Installation{}, fault.Permanent(err)
	}
	if err != nil {
		return Installation{}, err
	}
	_, err = db.ExecContext(ctx, `UPDATE installation SET card_key_check = coalesce(card_key_check, $1)`, checksum(cards))
	if err != nil {
		return Installation{}, err
	}
	inst, err := identify(ctx, db, cards)
	if err != nil {
		return Installation{}, err
	}
	if err := upgrade.Run(ctx, db, cards, log); err != nil {
		return Installation{}, err
	}
	inst.Rulebook, err = state.OpenRulebook(ctx, db, rules)
	if err != nil {
		return Installation{}, err
	}
	inst.Rulebook.UseCardKey(cards)
	return inst, nil
}

// Read is Prepare for a database that must not be changed.
func Read(ctx context.Context, db *sqlx.DB, cards order.CardKey) (Installation, error) {
	inst, err := identify(ctx, db, cards)
	if err != nil {
		return Installation{}, err
	}
	inst.Rulebook, err = state.ReadRulebook(ctx, db)
	if err != nil {
		return Installation{}, err
	}
	inst.Rulebook.UseCardKey(cards)
	return inst, nil
}

// identify reads the installation's row, and refuses a card key other than the one it was first used with.
func identify(ctx context.Context, db *sqlx.DB, cards order.CardKey) (Installation, error) {
	var id string
	var sameKey, hasKey bool
	err := db.QueryRowContext(ctx, `SELECT id, coalesce(card_key_check = $1, true), card_key_check IS NOT NULL FROM installation`,
		checksum(cards)).Scan(&id, &sameKey, &hasKey)
	if err != nil {
		return Installation{}, err
	}
	if !sameKey {
		return Installation{}, fault.Permanent(errOtherCardKey)
	}
	return Installation{RedisPrefix: "sluice:" + id + ":", HasCardKey: hasKey}, nil
}

// checksum identifies a card key without revealing it. It is NULL for no key.
func checksum(cards order.CardKey) *string {
	if len(cards) == 0 {
		return nil
	}
	return new(cards.Check())
}
