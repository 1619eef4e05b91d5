package payment

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/audit"
	"sluice/handlers/order"
	"sluice/handlers/wallet"
	"sluice/middleware/postgres"
)

// The providers. Choosing None stops all charging.
const (
	None    = "none"
	Wallet  = "wallet"
	HTTP    = "http"
	Sandbox = "sandbox"
)

// providerChoice is the provider from one moment until the next choice.
type providerChoice struct {
	Name  string
	Since time.Time
}

// providerHistory returns every choice of a provider, newest first.
func providerHistory(ctx context.Context, db sqlx.QueryerContext) (history []providerChoice, err error) {
	err = sqlx.SelectContext(ctx, db, &history, `SELECT name, since FROM payments.providers ORDER BY id DESC`)
	return history, postgres.Classify(err)
}

func providerAt(history []providerChoice, at time.Time) string {
	for _, c := range history {
		if !at.Before(c.Since) {
			return c.Name
		}
	}
	return None
}

// Charging reports whether the installation has a provider, whatever this process was given.
func (s *Store) Charging(ctx context.Context) (bool, error) {
	history, err := providerHistory(ctx, s.DB)
	return len(history) > 0 && history[0].Name != None, err
}

// Start stores the moment at which the provider was chosen, unless it is the choice already.
func (s *Service) Start(ctx context.Context) error {
	if s.Provider == "" {
		return nil
	}
	return postgres.InTx(ctx, s.DB, func(tx *sqlx.Tx) error {
		if _, err := tx.ExecContext(ctx, `LOCK TABLE payments.providers IN EXCLUSIVE MODE`); err != nil {
			return postgres.Classify(err)
		}
		history, err := providerHistory(ctx, tx)
		if err != nil || len(history) > 0 && history[0].Name == s.Provider {
			return err
		}
		if _, err := tx.ExecContext(ctx, `INSERT INTO payments.providers (name, since) VALUES ($1, $2)`, s.Provider, now()); err != nil {
			return postgres.Classify(err)
		}
		return audit.Record(ctx, tx, audit.Change{Actor: "startup", Action: "payment.provider", Subjects: []string{"provider:" + s.Provider}})
	})
}

// From returns a time before which no verdict is charged, or the zero time if this process charges none.
func (s *Service) From(ctx context.Context) (time.Time, error) {
	if !s.HasProvider() {
		return time.Time{}, nil
	}
	history, err := providerHistory(ctx, s.DB)
	if len(history) == 0 {
		return time.Time{}, err
	}
	return history[len(history)-1].Since.Add(-order.MaxAhead), nil // a record's time may come from another clock
}

// HasProvider reports whether the process has a provider.
func (s *Service) HasProvider() bool { return s.Provider != "" && s.Provider != None }

// chargeLocally settles charges of the sandbox or of wallets. The money moves in
// the same transaction as their rows are written, so the outcome is never unknown.
func chargeLocally(ctx context.Context, tx *sqlx.Tx, charges []*Charge) error {
	var transfers []wallet.Transfer
	var paying []*Charge
	for _, c := range charges {
		switch {
		case c.Status != order.PaymentPending || c.Provider == HTTP:
		case c.Provider == Sandbox:
			c.set(order.PaymentCompleted, "sandbox-"+c.OrderID, "")
		case c.Amount.IsZero():
			c.set(order.PaymentCompleted, "", "")
		default:
			transfers = append(transfers, c.transfer())
			paying = append(paying, c)
		}
	}
	if len(transfers) == 0 {
		return nil
	}
	results, err := wallet.Post(ctx, tx, transfers)
	for i, r := range results {
		paying[i].set(order.PaymentCompleted, r.ID, "")
		if r.Refusal != nil {
			paying[i].set(order.PaymentRefused, "", r.Refusal.Code)
		}
	}
	return err
}

func (c *Charge) transfer() wallet.Transfer {
	return wallet.PaymentFor(c.OrderID, c.Customer, c.Amount, c.Currency)
}
