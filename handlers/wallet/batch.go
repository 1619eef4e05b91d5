package wallet

import (
	"context"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/middleware/postgres"
)

// batch has the wallets that one transaction has locked, and the rows that it will write.
type batch struct {
	wallets map[string]*Wallet
	known   map[string]Transfer
	added   []Transfer
	entries struct {
		transfers, wallets, amounts []string
		balances                    []*string
	}
}

// loadBatch locks the wallets in id order, so that no two transactions deadlock. Only then does it
// look for earlier transfers with the same ids, since a repeat has by now waited for the first to commit.
func loadBatch(ctx context.Context, tx *sqlx.Tx, transfers []Transfer) (*batch, error) {
	var ids, walletIDs []string
	for _, t := range transfers {
		ids = append(ids, t.ID)
		walletIDs = append(walletIDs, t.From, t.To)
	}
	var wallets []*Wallet
	err := tx.SelectContext(ctx, &wallets, `SELECT * FROM payments.wallets WHERE id = ANY($1) ORDER BY id FOR UPDATE`,
		postgres.Replan, walletIDs)
	if err != nil {
		return nil, postgres.Classify(err)
	}
	var earlier []Transfer
	err = tx.SelectContext(ctx, &earlier, `SELECT * FROM payments.transfers WHERE id = ANY($1::text[]::uuid[])`, postgres.Replan, ids)
	if err != nil {
		return nil, postgres.Classify(err)
	}
	b := &batch{wallets: make(map[string]*Wallet, len(wallets)), known: make(map[string]Transfer, len(transfers))}
	for _, w := range wallets {
		b.wallets[w.ID] = w
	}
	for _, t := range earlier {
		t.At = t.At.UTC()
		b.known[t.ID] = t
	}
	return b, nil
}

// addEntry books one side of a transfer. The wallet "" is the outside world, which has no balance.
func (b *batch) addEntry(transferID, walletID string, amount order.Decimal) {
	var balance *string
	if w := b.wallets[walletID]; w != nil {
		w.Balance.Decimal = w.Balance.Add(amount.Decimal)
		balance = new(w.Balance.String())
	}
	e := &b.entries
	e.transfers = append(e.transfers, transferID)
	e.wallets = append(e.wallets, walletID)
	e.amounts = append(e.amounts, amount.String())
	e.balances = append(e.balances, balance)
}

func (b *batch) save(ctx context.Context, tx *sqlx.Tx) error {
	if len(b.added) == 0 {
		return nil
	}
	var ids, kinds, froms, tos, orders, currencies, amounts, balances []string
	var refused []bool
	at := b.added[0].At // the same for all
	for _, t := range b.added {
		ids = append(ids, t.ID)
		refused = append(refused, t.Refused)
		kinds = append(kinds, string(t.Kind))
		froms = append(froms, t.From)
		tos = append(tos, t.To)
		orders = append(orders, t.OrderID)
		currencies = append(currencies, t.Currency)
		amounts = append(amounts, t.Amount.String())
		balances = append(balances, t.Balance.String())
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
