// Package upgrade brings stored data in line with how orders are read today: it
// respells entity keys, and replaces the card numbers that were stored in clear.
package upgrade

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/jmoiron/sqlx"
	"golang.org/x/time/rate"

	"sluice/handlers/deadletter"
	"sluice/handlers/order"
	"sluice/handlers/scoring/lists"
	"sluice/handlers/scoring/state"
	"sluice/handlers/sink"
	"sluice/middleware/postgres"
)

// table is rewritten in batches. Each call continues after a row, and returns the last one that it read, or "" at the end.
type table struct {
	name    string
	rewrite func(ctx context.Context, tx *sqlx.Tx, cards order.CardKey, after string) (last string, changed int, err error)
}

var tables = []table{{"list_entries", lists.Rewrite}, {"orders", sink.Rewrite}, {"dead_letters", deadletter.Rewrite}}

type progress struct {
	WithCardKey bool   `db:"with_card_key"`
	TablesDone  int    `db:"tables_done"`
	LastRow     string `db:"last_row"`
	Changed     int64  `db:"changed"`
}

const progressSQL = `SELECT with_card_key, tables_done, last_row, changed FROM data_rewrite`

var errNeedsKey = errors.New("a process with SLUICE_CARD_KEY has begun to rewrite stored card numbers; one with the key must finish")

// Run rewrites the data once, and once more when there is first a card key. Each batch commits
// with its position, so an interrupted run goes on where it stopped, and processes that start together take turns.
func Run(ctx context.Context, db *sqlx.DB, cards order.CardKey, log *slog.Logger) error {
	var p progress
	if err := db.GetContext(ctx, &p, progressSQL); err != nil {
		return postgres.Classify(err)
	}
	logSometimes := rate.Sometimes{Interval: 10 * time.Second}
	for !p.finished(cards) {
		err := postgres.InTx(ctx, db, func(tx *sqlx.Tx) error { return postgres.Classify(p.advance(ctx, tx, cards)) })
		if err != nil {
			return err
		}
		if p.LastRow != "" {
			logSometimes.Do(func() {
				log.Info("rewriting stored data", "table", tables[p.TablesDone].name, "changed_rows", p.Changed)
			})
		}
	}
	return nil
}

func (p *progress) finished(cards order.CardKey) bool {
	return p.TablesDone == len(tables) && (p.WithCardKey || len(cards) == 0)
}

func (p *progress) advance(ctx context.Context, tx *sqlx.Tx, cards order.CardKey) error {
	if err := tx.GetContext(ctx, p, progressSQL+` FOR UPDATE`); err != nil || p.finished(cards) {
		return err
	}
	switch hasKey := len(cards) > 0; {
	case p.WithCardKey && !hasKey:
		return errNeedsKey
	case hasKey && !p.WithCardKey:
		*p = progress{WithCardKey: true, Changed: p.Changed}
	}
	last, changed, err := tables[p.TablesDone].rewrite(ctx, tx, cards, p.LastRow)
	if err != nil {
		return err
	}
	p.LastRow, p.Changed = last, p.Changed+int64(changed)
	if last == "" {
		p.TablesDone++
	}
	_, err = tx.NamedExecContext(ctx, `
		UPDATE data_rewrite SET with_card_key = :with_card_key, tables_done = :tables_done, last_row = :last_row, changed = :changed`, p)
	if err != nil || p.TablesDone < len(tables) || p.Changed == 0 {
		return err
	}
	// The windows hold the old keys. A hold has no windows, and must last until the repair.
	if err := state.NextEpoch(ctx, tx); err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `UPDATE scoring_state SET keyspace = DEFAULT WHERE NOT awaiting_repair()`)
	return err
}
