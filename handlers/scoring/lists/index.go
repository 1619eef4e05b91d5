package lists

import (
	"context"
	"database/sql"
	"math"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"sluice/handlers/order"
	"sluice/handlers/scoring/rules"
	"sluice/middleware/postgres"
)

// Index is a worker's copy of the lists. A match costs a few lookups however long they are.
type Index struct {
	store *Store

	mu      sync.RWMutex
	version int64
	// entries has when each expires, in Unix microseconds: as is for a blocked
	// entity, and negated for an allowed one.
	entries map[uint64]int64
	// lengths are those of the listed ranges, for IPv4 and for IPv6.
	lengths map[bool][]int
}

// NewIndex returns an index that is empty until it is refreshed.
func (s *Store) NewIndex() *Index {
	return &Index{store: s, entries: map[uint64]int64{}, lengths: map[bool][]int{}}
}

func hash(field, value string) uint64 { return xxh3.HashStringSeed(value, xxh3.HashString(field)) }

// Refresh reads what has changed. Matches wait meanwhile.
func (x *Index) Refresh(ctx context.Context) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	var version int64
	if err := x.store.DB.GetContext(ctx, &version, `SELECT version FROM list_state`); err != nil || version == x.version {
		return postgres.Classify(err)
	}
	if version < x.version { // the database was restored
		x.version, x.entries = 0, map[uint64]int64{}
	}
	rows, err := x.store.DB.QueryContext(ctx, `
		SELECT field, value, coalesce(list, ''), expires_at FROM list_entries WHERE version > $1`, postgres.Replan, x.version)
	if err != nil {
		return postgres.Classify(err)
	}
	defer rows.Close()
	for now := time.Now(); rows.Next(); {
		var e Entry
		var expiry sql.NullTime
		if err := rows.Scan(&e.Field, &e.Value, &e.List, &expiry); err != nil {
			return err
		}
		x.put(e, expiry, now)
	}
	if rows.Err() == nil {
		x.version = version
	}
	return postgres.Classify(rows.Err())
}

func (x *Index) put(e Entry, expiry sql.NullTime, now time.Time) {
	hashes := []uint64{hash(e.Field, e.Value)}
	// An order holds a fingerprint in place of a customer number or a token that is also its card.
	if fingerprint := x.store.Cards.Fingerprint(e.Value); fingerprint != "" && e.Field != "ip" {
		hashes = append(hashes, hash(e.Field+fingerprinted, fingerprint))
	}
	until := int64(math.MaxInt64)
	if expiry.Valid {
		until = expiry.Time.UnixMicro()
	}
	if e.List == Allow {
		until = -until
	}
	gone := e.List == "" || expiry.Valid && expiry.Time.Before(now)
	for _, h := range hashes {
		if gone {
			delete(x.entries, h)
		} else {
			x.entries[h] = until
		}
	}
	if gone || e.Field != "ip" {
		return
	}
	network, _ := netip.ParsePrefix(e.Value) // as parseNetwork spelt it
	if v4 := network.Addr().Is4(); !slices.Contains(x.lengths[v4], network.Bits()) {
		x.lengths[v4] = append(x.lengths[v4], network.Bits())
		slices.Sort(x.lengths[v4])
	}
}

// fingerprinted keeps an entry's fingerprint apart from an entry for that fingerprint.
const fingerprinted = " fingerprinted"

// Match returns a reason for each entry that the order meets at the given time.
func (x *Index) Match(o *order.Order, now time.Time) []order.Reason {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if len(x.entries) == 0 {
		return nil
	}
	m := matcher{entries: x.entries, now: now.UnixMicro()}
	for _, f := range order.ListableFields {
		switch text := f.Get(o); f.Name {
		case "customer":
			m.matchCustomer(o)
		case "email":
			m.match(spelling{"email", f.Entity(text), order.ExactAddress(text)})
		case "ip": // matched last, by range
		default:
			m.matchValue(f.Name, f.Entity(text))
		}
	}
	if o.IP == "" {
		return m.reasons
	}
	addr, _ := netip.ParseAddr(o.IP) // valid, as the order is
	// An IPv6 address that stands for an IPv4 host is in the ranges of both.
	for _, addr := range slices.Compact([]netip.Addr{order.Host(addr), addr.Unmap().WithZone("")}) {
		for _, length := range x.lengths[addr.Is4()] {
			network, _ := addr.Prefix(length)
			m.matchValue("ip", network.String())
		}
	}
	return m.reasons
}

// matcher collects the reasons for one order.
type matcher struct {
	entries map[uint64]int64
	now     int64
	reasons []order.Reason
}

// matchCustomer also checks a guest, who is named by an e-mail address, against the blocked addresses.
func (m *matcher) matchCustomer(o *order.Order) {
	customer := strings.TrimSpace(o.Customer)
	if !order.IsAddress(customer) {
		m.matchValue("customer", customer)
		return
	}
	guest := addressEntity(customer)
	m.match(spelling{"customer", guest, order.ExactAddress(customer)})
	if guest != addressEntity(o.Email) {
		m.match(spelling{field: "email", entity: guest}) // without exact, no allow entry matches
	}
}

// matchValue is match for a value that has one spelling.
func (m *matcher) matchValue(field, value string) { m.match(spelling{field, value, value}) }

// match adds a reason for each list that the value is on.
func (m *matcher) match(sp spelling) {
	if sp.entity == "" {
		return
	}
	blockedUntil, allowedUntil := m.entries[hash(sp.field, sp.entity)], -m.entries[hash(sp.field, sp.exact)]
	if order.IsFingerprint(sp.entity) {
		until := m.entries[hash(sp.field+fingerprinted, sp.entity)]
		blockedUntil, allowedUntil = max(blockedUntil, until), max(allowedUntil, -until)
	}
	if blockedUntil > m.now {
		m.reasons = append(m.reasons, reason(rules.BlockList, "decline", Block, sp.field, sp.entity))
	}
	if allowedUntil > m.now {
		m.reasons = append(m.reasons, reason(rules.AllowList, "allow", Allow, sp.field, sp.exact))
	}
}

func reason(rule, action string, list List, field, value string) order.Reason {
	return order.Reason{
		Rule: rule, Action: action, Reason: "The " + field + " is on the " + string(list) + " list",
		Values: order.Values{{Name: field, Value: order.TextValue(value)}},
	}
}
