package privacy

import (
	"context"
	"maps"
	"slices"

	"sluice/handlers/deadletter"
	"sluice/handlers/sink"
	"sluice/middleware/postgres"
)

// Account is one customer whose orders or dead letters match an erasure.
type Account struct {
	Customer    string `json:"customer"`
	Orders      int    `json:"orders" doc:"Those that match."`
	DeadLetters int    `json:"dead_letters"`
	Selected    bool   `json:"selected" doc:"It is erased, or in a dry run would be. Name any other in accounts to have it erased."`

	exact bool
}

// accounts are keyed by accountOf.
type accounts map[string]*Account

func (all accounts) add(m match) *Account {
	key := accountOf(m.customer)
	if all[key] == nil {
		all[key] = &Account{Customer: postgres.CleanText(m.customer, len(m.customer))}
	}
	all[key].exact = all[key].exact || m.exact
	return all[key]
}

// choose selects the named accounts, since the others may be other people's. An account need not be named only if it
// is the only one with exactly the given address. If there are several, not even the guest with that address is
// selected: a repeat of the request would then find another account alone, and erase it.
func (all accounts) choose(s subject, named []string) {
	if len(named) == 0 {
		exact := slices.DeleteFunc(slices.Collect(maps.Values(all)), func(a *Account) bool {
			return !a.exact || a.Orders == 0 && accountOf(a.Customer) == accountOf(s.given)
		})
		if len(exact) > 1 {
			return
		}
		for _, account := range exact {
			account.Selected = true
		}
	}
	for _, customer := range append(s.names(), named...) {
		account := all[accountOf(customer)]
		if account != nil {
			account.Selected = true
		}
	}
}

func (all accounts) selected(m match) bool {
	account := all[accountOf(m.customer)]
	return account != nil && account.Selected
}

func (all accounts) list() []Account {
	list := []Account{}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		list = append(list, *all[key])
	}
	return list
}

// matchedLetter is a dead letter, and the accounts for which it matches.
type matchedLetter struct {
	deadletter.Erasable
	matches []match
}

// findAccounts returns the accounts that match, and their dead letters by id.
func (e *Eraser) findAccounts(ctx context.Context, s subject) (all accounts, letters []matchedLetter, err error) {
	all = accounts{}
	if err := e.eachOrder(ctx, s, func(_ string, m match) { all.add(m).Orders++ }); err != nil {
		return nil, nil, err
	}
	err = e.Letters.EachContent(ctx, func(l deadletter.Content) {
		matches, counted := s.matchLetter(l), map[*Account]bool{}
		for _, m := range matches {
			counted[all.add(m)] = true
		}
		for account := range counted {
			account.DeadLetters++
		}
		if len(matches) > 0 {
			letters = append(letters, matchedLetter{l.Erasable, matches})
		}
	})
	return all, letters, err
}

// eachOrder visits each order that matches, once.
func (e *Eraser) eachOrder(ctx context.Context, s subject, visit func(id string, m match)) error {
	seen := map[string]bool{}
	return e.Orders.EachOfCustomers(ctx, s.names(), func(row *sink.Row) {
		m, ok := s.match(row.Customer, row.Email)
		if ok && !seen[row.ID] {
			seen[row.ID] = true
			visit(row.ID, m)
		}
	})
}
