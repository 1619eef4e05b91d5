package wallet

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/bojanz/currency"
	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/middleware/fault"
)

// Kind says why money moved.
type Kind string

// A deposit comes from outside, and a payment goes there.
const (
	Deposit Kind = "deposit"
	Between Kind = "transfer"
	Payment Kind = "payment"
)

// Transfer is one movement of money.
type Transfer struct {
	ID       string        `json:"id"`
	Kind     Kind          `json:"kind" enum:"deposit,transfer,payment"`
	From     string        `json:"from,omitempty" db:"from_wallet"`
	To       string        `json:"to,omitempty" db:"to_wallet"`
	OrderID  string        `json:"order_id,omitempty" db:"order_id"`
	Amount   order.Decimal `json:"amount"`
	Currency string        `json:"currency"`
	Balance  order.Decimal `json:"balance" doc:"Afterwards: of the wallet that paid, or that took a deposit."`
	At       time.Time     `json:"at"`
	Refused  bool          `json:"-"`
}

// PaymentFor returns the transfer that pays for an order. It is the same one however often it is posted.
func PaymentFor(orderID, customer string, amount order.Decimal, currency string) Transfer {
	return Transfer{
		ID: order.DeriveID("payment", orderID), Kind: Payment, From: customer, OrderID: orderID,
		Amount: amount, Currency: currency,
	}
}

// Result is what became of a transfer.
type Result struct {
	Transfer
	// Repeat is set if an earlier transfer had the same id, and this is its result.
	Repeat  bool
	Refusal *Refusal
}

// Refusal is why no money moved. Code is for programs, and the rest for people.
type Refusal struct{ Code, Field, Message string }

const noWallet = "no_wallet"

func (r *Refusal) error() error {
	if r.Code == noWallet {
		return fault.NotFound(r.Message)
	}
	return invalid(r.Field, r.Message)
}

// Post makes the transfers in order, as part of tx, which must be run by
// postgres.RetryOnConflict. Their amounts must be above zero.
func Post(ctx context.Context, tx *sqlx.Tx, transfers []Transfer) ([]Result, error) {
	b, err := loadBatch(ctx, tx, transfers)
	if err != nil {
		return nil, err
	}
	now := time.Now().UTC().Truncate(time.Microsecond)
	results := make([]Result, len(transfers))
	for i, t := range transfers {
		t.At = now
		results[i] = b.post(t)
	}
	return results, b.save(ctx, tx)
}

func (b *batch) post(t Transfer) Result {
	if first, ok := b.known[t.ID]; ok {
		if first.From != t.From || first.To != t.To || !first.Amount.Equal(t.Amount.Decimal) {
			return Result{Refusal: &Refusal{"key_reused", "Idempotency-Key", "was first sent with another request"}}
		}
		return Result{first, true, first.insufficientFunds()}
	}
	if refusal := b.check(t); refusal != nil {
		return Result{Refusal: refusal}
	}
	own := b.wallets[cmp.Or(t.From, t.To)]
	t.Refused = t.From != "" && own.Balance.LessThan(t.Amount.Decimal)
	if !t.Refused {
		b.addEntry(t.ID, t.From, order.Decimal{Decimal: t.Amount.Neg()})
		b.addEntry(t.ID, t.To, t.Amount)
	}
	t.Currency, t.Balance = own.Currency, own.Balance
	// A refused payment needs no row here, since its charge records the refusal.
	if !t.Refused || t.Kind != Payment {
		b.known[t.ID] = t
		b.added = append(b.added, t)
	}
	return Result{Transfer: t, Refusal: t.insufficientFunds()}
}

func (t Transfer) insufficientFunds() *Refusal {
	if !t.Refused {
		return nil
	}
	text := fmt.Sprintf("is more than the balance of %s %s: insufficient funds", t.Balance, t.Currency)
	return &Refusal{"insufficient_funds", "amount", text}
}

func (b *batch) check(t Transfer) *Refusal {
	for _, id := range []string{t.From, t.To} {
		switch w := b.wallets[id]; {
		case id == "":
		case w == nil:
			return &Refusal{Code: noWallet, Message: fmt.Sprintf("there is no wallet %q", id)}
		case t.Currency == "":
			t.Currency = w.Currency
		case t.Currency != w.Currency:
			return &Refusal{"wrong_currency", "to", fmt.Sprintf("holds %s, and from holds another currency, %s", w.Currency, t.Currency)}
		}
	}
	if decimals, _ := currency.GetDigits(t.Currency); !t.Amount.Trunc(decimals).Equal(t.Amount.Decimal) {
		return &Refusal{"too_many_decimals", "amount", fmt.Sprintf("must have at most %d decimals in %s", decimals, t.Currency)}
	}
	return nil
}
