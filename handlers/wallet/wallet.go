// Package wallet keeps balances by double-entry bookkeeping. No wallet is ever overdrawn.
package wallet

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	"github.com/bojanz/currency"
	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/middleware/fault"
	"sluice/middleware/groupcommit"
	"sluice/middleware/postgres"
)

// ErrNotFound means that no wallet has the id.
const ErrNotFound = fault.NotFound("no wallet has this id")

// Wallet holds money in one currency.
type Wallet struct {
	ID        string        `json:"id"`
	Currency  string        `json:"currency"`
	Balance   order.Decimal `json:"balance"`
	CreatedAt time.Time     `json:"created_at" db:"created_at"`
}

// Store keeps wallets in PostgreSQL. Concurrent transfers share a transaction.
type Store struct {
	db    *sqlx.DB
	moves *groupcommit.Batcher[request, Result]
}

// New returns the wallets in a database.
func New(db *sqlx.DB) *Store {
	s := &Store{db: db}
	s.moves = groupcommit.New(groupcommit.Options{Max: 512, Timeout: 30 * time.Second, Split: fault.NotOutage}, s.moveAll)
	return s
}

func invalid(field, message string) error { return order.Invalid{{Field: field, Message: message}} }

// Create makes an empty wallet. A repeat returns the existing one.
func (s *Store) Create(ctx context.Context, id, code string) (*Wallet, error) {
	if err := order.CheckID(id); err != nil {
		return nil, invalid("id", err.Error())
	}
	code = strings.ToUpper(strings.TrimSpace(code))
	if code == "" || !currency.IsValid(code) {
		return nil, invalid("currency", "must be an ISO 4217 code such as USD")
	}
	_, err := s.db.ExecContext(ctx, `INSERT INTO payments.wallets (id, currency) VALUES ($1, $2) ON CONFLICT DO NOTHING`, id, code)
	if err != nil {
		return nil, postgres.Classify(err)
	}
	w, err := s.Get(ctx, id)
	if err == nil && w.Currency != code {
		return nil, fault.Conflict("a wallet with this id already holds " + w.Currency)
	}
	return w, err
}

// Get returns one wallet.
func (s *Store) Get(ctx context.Context, id string) (*Wallet, error) {
	if order.CheckID(id) != nil {
		return nil, ErrNotFound
	}
	var w Wallet
	err := s.db.GetContext(ctx, &w, `SELECT * FROM payments.wallets WHERE id = $1`, postgres.Replan, id)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, ErrNotFound
	}
	w.CreatedAt = w.CreatedAt.UTC()
	return &w, postgres.Classify(err)
}

// List returns up to limit wallets, by id, after the given one.
func (s *Store) List(ctx context.Context, after string, limit int) ([]Wallet, error) {
	all := []Wallet{}
	err := s.db.SelectContext(ctx, &all, `SELECT * FROM payments.wallets WHERE id > $1 ORDER BY id LIMIT $2`, postgres.Replan, after, limit)
	for i := range all {
		all[i].CreatedAt = all[i].CreatedAt.UTC()
	}
	return all, postgres.Classify(err)
}

// Line is one entry of a wallet's statement.
type Line struct {
	ID           int64         `json:"id"`
	TransferID   string        `json:"transfer_id" db:"transfer_id"`
	Kind         Kind          `json:"kind" enum:"deposit,transfer,payment"`
	Amount       order.Decimal `json:"amount" doc:"Below zero for money that left."`
	Balance      order.Decimal `json:"balance" doc:"After this entry."`
	Counterparty string        `json:"counterparty,omitempty" doc:"The other wallet of a transfer."`
	OrderID      string        `json:"order_id,omitempty" db:"order_id"`
	At           time.Time     `json:"at"`
}

// Statement returns up to limit of a wallet's entries with an id below before, newest first.
func (s *Store) Statement(ctx context.Context, id string, before int64, limit int) ([]Line, error) {
	if _, err := s.Get(ctx, id); err != nil {
		return nil, err
	}
	all := []Line{}
	err := s.db.SelectContext(ctx, &all, `
		SELECT e.id, transfer_id, kind, e.amount, e.balance, order_id, at,
			CASE WHEN e.amount < 0 THEN to_wallet ELSE from_wallet END AS counterparty
		FROM payments.entries e JOIN payments.transfers t ON t.id = transfer_id
		WHERE wallet = $1 AND e.id < $2 ORDER BY e.id DESC LIMIT $3`, postgres.Replan, id, before, limit)
	for i := range all {
		all[i].At = all[i].At.UTC()
	}
	return all, postgres.Classify(err)
}
