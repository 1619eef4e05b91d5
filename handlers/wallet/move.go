package wallet

import (
	"cmp"
	"context"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/audit"
	"sluice/handlers/order"
	"sluice/middleware/groupcommit"
	"sluice/middleware/postgres"
)

// maxAmount is far above any real sum, and keeps balances within what clients can read.
var maxAmount = order.Int(1e15)

// request carries its actor, since the shared transaction does not run in the caller's context.
type request struct {
	Transfer
	actor string
}

// Deposit adds money from outside. A repeat under one key gets the first reply.
func (s *Store) Deposit(ctx context.Context, key, to string, amount order.Decimal) (*Transfer, error) {
	if order.CheckID(to) != nil {
		return nil, ErrNotFound
	}
	return s.move(ctx, key, Transfer{Kind: Deposit, To: to, Amount: amount})
}

// Transfer moves money between two wallets. A repeat under one key gets the first reply.
func (s *Store) Transfer(ctx context.Context, key, from, to string, amount order.Decimal) (*Transfer, error) {
	if err := order.CheckID(from); err != nil {
		return nil, invalid("from", err.Error())
	}
	if err := order.CheckID(to); err != nil {
		return nil, invalid("to", err.Error())
	}
	if from == to {
		return nil, invalid("to", "must be another wallet than from")
	}
	return s.move(ctx, key, Transfer{Kind: Between, From: from, To: to, Amount: amount})
}

func (s *Store) move(ctx context.Context, key string, t Transfer) (*Transfer, error) {
	if !t.Amount.IsPos() || t.Amount.GreaterThan(maxAmount.Decimal) {
		return nil, invalid("amount", "must be more than zero, and at most "+maxAmount.String())
	}
	t.ID = order.NewID()
	if key != "" {
		t.ID = order.DeriveID("transfer", key)
	}
	result, err := s.moves.Do(ctx, request{t, audit.ActorOf(ctx, audit.Anonymous)})
	if err != nil {
		return nil, err
	}
	if result.Refusal != nil {
		return nil, result.Refusal.error()
	}
	return &result.Transfer, nil
}

func (s *Store) moveAll(ctx context.Context, calls []groupcommit.Call[request, Result]) error {
	transfers := make([]Transfer, len(calls))
	for i := range calls {
		transfers[i] = calls[i].In.Transfer
	}
	return postgres.RetryOnConflict(ctx, s.db, func(tx *sqlx.Tx) error {
		results, err := Post(ctx, tx, transfers)
		if err != nil {
			return err
		}
		var changes []audit.Change
		for i, r := range results {
			calls[i].Out = r
			if r.Refusal != nil || r.Repeat {
				continue
			}
			subjects := []string{"transfer:" + r.ID, "wallet:" + cmp.Or(r.From, r.To)}
			if r.Kind == Between {
				subjects = append(subjects, "wallet:"+r.To)
			}
			changes = append(changes, audit.Change{
				Actor: calls[i].In.actor, Action: "wallet." + string(r.Kind), Subjects: subjects, Detail: r.Transfer,
			})
		}
		return audit.Record(ctx, tx, changes...)
	})
}
