package lists

import (
	"context"
	"database/sql"
	"math"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"sluice/handlers/order"
	"sluice/handlers/scoring/rules"
	"sluice/middleware"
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
		return middleware.FromPostgres(err)
	}
	if version < x.version { // the database was restored
		x.version, x.entries = 0, map[uint64]int64{}
	}
	rows, err := x.store.DB.QueryContext(ctx, `
		SELECT field, value, coalesce(list, ''), expires_at FROM list_entries WHERE version > $1`, middleware.Replan, x.version)
	if err != nil {
		return middleware.FromPostgres(err)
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
	return middleware.FromPostgres(rows.Err())
}

func (x *Index) put(e Entry, expiry sql.NullTime, now time.Time) {
	if e.List == "" || expiry.Valid && expiry.Time.Before(now) {
		delete(x.entries, hash(e.Field, e.Value))
		return
	}
	until := int64(math.MaxInt64)
	if expiry.Valid {
		until = expiry.Time.UnixMicro()
	}
	if e.List == Allow {
		until = -until
	}
	x.entries[hash(e.Field, e.Value)] = until
	if e.Field != "ip" {
		return
	}
	network, _ := netip.ParsePrefix(e.Value) // as canonical spelt it
	if v4 := network.Addr().Is4(); !slices.Contains(x.lengths[v4], network.Bits()) {
		x.lengths[v4] = append(x.lengths[v4], network.Bits())
		slices.Sort(x.lengths[v4])
	}
}

var exactFields = func() (fields []order.Field) {
	for _, name := range Fields {
		if field, _ := order.FieldNamed(name); name != "ip" {
			fields = append(fields, field)
		}
	}
	return fields
}()

// Match returns a reason for each entry that the order meets at the given time.
func (x *Index) Match(o *order.Order, now time.Time) (reasons []order.Reason) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if len(x.entries) == 0 {
		return nil
	}
	look := func(field, value string) {
		switch until := x.entries[hash(field, value)]; {
		case until > now.UnixMicro():
			reasons = append(reasons, reason(rules.BlockList, "decline", Block, field, value))
		case -until > now.UnixMicro():
			reasons = append(reasons, reason(rules.AllowList, "allow", Allow, field, value))
		}
	}
	for _, field := range exactFields {
		look(field.Name, field.Entity(order.Facts{Order: o}))
	}
	if o.IP == "" {
		return reasons
	}
	addr, _ := netip.ParseAddr(o.IP) // valid, as the order is
	addr = addr.Unmap()
	for _, length := range x.lengths[addr.Is4()] {
		network, _ := addr.Prefix(length)
		look("ip", network.String())
	}
	return reasons
}

func reason(rule, action string, list List, field, value string) order.Reason {
	return order.Reason{
		Rule: rule, Action: action, Reason: "The " + field + " is on the " + string(list) + " list",
		Values: order.Values{{Name: field, Value: order.TextValue(value)}},
	}
}
