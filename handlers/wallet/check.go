package wallet

import (
	"context"

	"sluice/middleware/postgres"
)

// Fault is a wallet or a transfer that does not agree with its entries.
type Fault struct{ Subject, Detail string }

// WrongBalances finds the wallets whose balance is not the sum of their entries.
// Like Unbalanced it is one statement, so it sees one snapshot while transfers go on.
func (s *Store) WrongBalances(ctx context.Context) (faults []Fault, err error) {
	err = s.db.SelectContext(ctx, &faults, `
		SELECT coalesce(id, wallet) AS subject,
			format('its balance is %s, and its entries add up to %s', coalesce(balance::text, 'missing'), coalesce(total, 0)) AS detail
		FROM payments.wallets
		FULL JOIN (SELECT wallet, sum(amount) AS total FROM payments.entries WHERE wallet <> '' GROUP BY 1) sums ON wallet = id
		WHERE balance IS DISTINCT FROM coalesce(total, 0) ORDER BY 1`)
	return faults, postgres.Classify(err)
}

// Unbalanced finds the transfers whose entries are not one debit and one credit of their amount.
func (s *Store) Unbalanced(ctx context.Context) (faults []Fault, err error) {
	err = s.db.SelectContext(ctx, &faults, `
		SELECT coalesce(t.id, transfer_id)::text AS subject,
			format('its amount is %s, and it has %s entries that add up to %s',
				coalesce(t.amount::text, 'missing'), count(e.id), coalesce(sum(e.amount), 0)) AS detail
		FROM (SELECT * FROM payments.transfers WHERE NOT refused) t FULL JOIN payments.entries e ON transfer_id = t.id
		GROUP BY 1, t.amount
		HAVING count(e.id) <> 2
			OR count(*) FILTER (WHERE wallet = from_wallet AND e.amount = -t.amount) <> 1
			OR count(*) FILTER (WHERE wallet = to_wallet AND e.amount = t.amount) <> 1
		ORDER BY 1`)
	return faults, postgres.Classify(err)
}
