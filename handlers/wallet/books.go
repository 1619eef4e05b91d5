package wallet

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/middleware/postgres"
)

// books are the wallets that one transaction has locked, and what it will write.
type books struct {
	wallets map[string]*Wallet
	known   map[string]Transfer
	added   []Transfer
	entries struct {
		transfers, wallets, amounts []string
		balances                    []*string
	}
}

// openBooks locks the wallets in id order, so that no two transactions
// deadlock. Only then does it look for earlier transfers: a repeat has by now
// waited for the first.
func openBooks(ctx context.Context, tx *sqlx.Tx, transfers []Transfer) (*books, error) {
	var ids, walletIDs []string
	for _, t := range transfers {
		ids, walletIDs = append(ids, t.ID), append(walletIDs, t.From, t.To)
	}
	var wallets []*Wallet
	if err := tx.SelectContext(ctx, &wallets, `SELECT * FROM payments.wallets WHERE id = ANY($1) ORDER BY id FOR UPDATE`, postgres.Replan, walletIDs); err != nil {
		return nil, postgres.Classify(err)
	}
	var earlier []Transfer
	if err := tx.SelectContext(ctx, &earlier, `SELECT * FROM payments.transfers WHERE id = ANY($1::text[]::uuid[])`, postgres.Replan, ids); err != nil {
		return nil, postgres.Classify(err)
	}
	b := &books{wallets: make(map[string]*Wallet, len(wallets)), known: make(map[string]Transfer, len(transfers))}
	for _, w := range wallets {
		b.wallets[w.ID] = w
	}
	for _, t := range earlier {
		t.At = t.At.UTC()
		b.known[t.ID] = t
	}
	return b, nil
}

func (b *books) enter(transferID, walletID string, amount order.Decimal) {
	var balance *string
	if w := b.wallets[walletID]; w != nil {
		w.Balance.Decimal = w.Balance.Add(amount.Decimal)
		balance = new(w.Balance.String())
	}
	e := &b.entries
	e.transfers, e.wallets = append(e.transfers, transferID), append(e.wallets, walletID)
	e.amounts, e.balances = append(e.amounts, amount.String()), append(e.balances, balance)
}

func (b *books) save(ctx context.Context, tx *sqlx.Tx) error {
	if len(b.added) == 0 {
		return nil
	}
	var ids, kinds, froms, tos, orders, currencies, amounts, balances []string
	var refused []bool
	var at time.Time
	for _, t := range b.added {
		ids, kinds, froms, tos = append(ids, t.ID), append(kinds, string(t.Kind)), append(froms, t.From), append(tos, t.To)
		orders, currencies, refused, at = append(orders, t.OrderID), append(currencies, t.Currency), append(refused, t.Refused), t.At
		amounts, balances = append(amounts, t.Amount.String()), append(balances, t.Balance.String())
	}
	err := postgres.InsertAll(ctx, tx, len(ids), `
		INSERT INTO payments.transfers (at, id, refused, kind, from_wallet, to_wallet, order_id, currency, amount, balance)
		SELECT $1, * FROM unnest($2::text[]::uuid[], $3::boolean[], $4::text[], $5::text[], $6::text[], $7::text[], $8::text[],
			$9::text[]::numeric[], $10::text[]::numeric[])
		ORDER BY 2 ON CONFLICT DO NOTHING`, at, ids, refused, kinds, froms, tos, orders, currencies, amounts, balances)
	if err != nil {
		return err
	}
	e := b.entries
	_, err = tx.ExecContext(ctx, `
		WITH entered AS (
			INSERT INTO payments.entries (transfer_id, wallet, amount, balance)
			SELECT * FROM unnest($1::text[]::uuid[], $2::text[], $3::text[]::numeric[], $4::text[]::numeric[]) RETURNING wallet, amount
		)
		UPDATE payments.wallets SET balance = balance + change
		FROM (SELECT wallet, sum(amount) AS change FROM entered GROUP BY 1) sums WHERE id = wallet AND id = ANY($2)`,
		postgres.Replan, e.transfers, e.wallets, e.amounts, e.balances)
	return postgres.Classify(err)
}
