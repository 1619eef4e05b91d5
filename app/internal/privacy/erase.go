package privacy

import (
	"context"
	"slices"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/deadletter"
	"sluice/handlers/notify"
	"sluice/handlers/order"
	"sluice/handlers/sink"
)

// CustomerErasure is an Erasure with the accounts that matched.
type CustomerErasure struct {
	Erasure
	Accounts []Account `json:"accounts" nullable:"false" doc:"Empty if nothing was found."`
}

// Erase erases the finished orders and the dead letters that have a customer or an e-mail address, as of the call, for
// that account and those named. If it is cut short or leaves any, it can be called again for the rest.
func (e *Eraser) Erase(ctx context.Context, customer string, named []string, dryRun bool) (CustomerErasure, error) {
	if order.CustomerEntity(customer) == "" {
		return CustomerErasure{}, order.Invalid{{Field: "customer", Message: "must not be blank"}}
	}
	r := &run{Eraser: e, report: Erasure{DryRun: dryRun}}
	_, err := e.Windows.Reach(ctx) // which refuses a database that waits for its repair
	if err == nil && !dryRun {
		err = e.waitForWorkers(ctx)
	}
	if err == nil {
		r.horizon, err = e.horizon(ctx)
	}
	if err != nil {
		return CustomerErasure{}, err
	}
	s := newSubject(customer, e.Letters.Cards)
	matched, letters, err := e.findAccounts(ctx, s)
	if err != nil {
		return CustomerErasure{}, err
	}
	matched.choose(s, named)
	err = r.eraseAccounts(ctx, s, matched, letters)
	return CustomerErasure{r.report, matched.list()}, err
}

// eraseAccounts takes the letters first, and then looks for the orders again, as a letter may have been replayed meanwhile.
func (r *run) eraseAccounts(ctx context.Context, s subject, matched accounts, letters []matchedLetter) error {
	var selected []deadletter.Erasable
	for _, l := range letters {
		if slices.ContainsFunc(l.matches, matched.selected) {
			selected = append(selected, l.Erasable)
		}
	}
	for some := range slices.Chunk(selected, batchSize) {
		if err := r.eraseLetters(ctx, some); err != nil {
			return err
		}
	}
	var ids []string
	err := r.eachOrder(ctx, s, func(id string, m match) {
		if matched.selected(m) {
			ids = append(ids, id)
		}
	})
	if err != nil {
		return err
	}
	return r.eraseOrders(ctx, ids)
}

// emptyOrders returns the ids of those that were not erased already.
func emptyOrders(ctx context.Context, tx *sqlx.Tx, rows []*sink.Row) ([]string, error) {
	erased, err := sink.Erase(ctx, tx, rows)
	if err != nil {
		return nil, err
	}
	_, orders := idsAndOrders(rows)
	return erased, notify.Erase(ctx, tx, orders)
}
