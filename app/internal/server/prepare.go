package server

import (
	"context"
	"errors"

	"sluice/app/internal/kafka"
	"sluice/app/internal/upgrade"
	"sluice/handlers/scoring/state"
	"sluice/migrations"
)

func (a *App) prepareDatabase(ctx context.Context) (err error) {
	if err := migrations.Apply(ctx, a.db.DB); errors.Is(err, migrations.ErrNewer) {
		return Permanent(err)
	} else if err != nil {
		return err
	}
	if _, err := a.db.ExecContext(ctx, `UPDATE installation SET card_key_check = coalesce(card_key_check, $1)`, a.cardKeyCheck()); err != nil {
		return err
	}
	if err := a.identify(ctx); err != nil {
		return err
	}
	if err := upgrade.Run(ctx, a.db, a.cardKey(), a.log); err != nil {
		return err
	}
	a.rulebook, err = state.OpenRulebook(ctx, a.db, a.rules)
	return err
}

// identify reads which installation the database belongs to.
func (a *App) identify(ctx context.Context) error {
	var id string
	var sameKey, hasKey bool
	err := a.db.QueryRowContext(ctx, `SELECT id, coalesce(card_key_check = $1, true), card_key_check IS NOT NULL FROM installation`,
		a.cardKeyCheck()).Scan(&id, &sameKey, &hasKey)
	if err != nil {
		return err
	}
	if !sameKey {
		return Permanent(errors.New("SLUICE_CARD_KEY is not the key that this database was first used with; the same card would get another fingerprint"))
	}
	if hasKey && a.cfg.CardKey == "" && a.listener != nil && (a.cfg.has(RoleAPI) || a.cfg.has(RoleScore)) {
		a.log.Warn("other processes have SLUICE_CARD_KEY and this one has none, so it takes mistyped card numbers for tokens")
	}
	a.redisPrefix = "sluice:" + id + ":"
	return nil
}

func (a *App) cardKeyCheck() *string {
	if a.cfg.CardKey == "" {
		return nil
	}
	return new(a.cardKey().Check())
}

func (a *App) prepareKafka(ctx context.Context) (err error) {
	err = a.prepareTopics(ctx)
	if err == nil && a.publisher == nil {
		a.publisher, err = kafka.NewPublisher(a.kafka)
	}
	if err == nil {
		a.poison, err = kafka.NewLetterPublisher(a.kafka, a.log)
	}
	return err
}
