// Package lists allows and blocks entities, such as customers, cards, and IP addresses or ranges.
// PostgreSQL keeps the entries, and each worker holds their hashes in memory.
package lists

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"sluice/handlers/order"
)

// List is allow or block.
type List string

// An entity is on one list at most.
const (
	Allow List = "allow"
	Block List = "block"
)

// Limits on entries.
const (
	maxValueLength = 256
	maxNoteLength  = 1000
)

// Fields names the fields that can be listed.
var Fields = order.NamesOf(order.ListableFields)

// Key names an entity.
type Key struct {
	Field string `json:"field" doc:"One of the values that the parameter field of GET /lists takes, such as card."`
	Value string `json:"value" doc:"For ip, an address or a range such as 203.0.113.0/24."`
}

// Entry is one entity on a list.
type Entry struct {
	List List `json:"list" enum:"allow,block"`
	Key
	Note      string     `json:"note,omitempty"`
	ExpiresAt *time.Time `json:"expires_at,omitempty" db:"expires_at"`
	AddedAt   time.Time  `json:"added_at,omitzero" db:"added_at" required:"false" readOnly:"true"`
	Confirm   bool       `json:"confirm,omitzero" db:"-" required:"false" doc:"Accept a wide range or a seeming pattern, or lift a block."`
}

// spelling is a key in the forms that the lists store.
type spelling struct {
	field string
	// entity covers every way to write the value, and is what a block holds.
	entity string
	// exact is what an allow entry holds. It differs only for an e-mail address: another person may own a +tag of it.
	exact string
}

func (sp spelling) keyOn(list List) Key {
	if list == Allow {
		return Key{sp.field, sp.exact}
	}
	return Key{sp.field, sp.entity}
}

func (k Key) trimmed() Key {
	return Key{strings.ToLower(strings.TrimSpace(k.Field)), strings.TrimSpace(k.Value)}
}

func (k Key) isAddress() bool {
	return k.Field == "email" || k.Field == "customer" && order.IsAddress(k.Value)
}

// spell writes the key as an order's entity is written.
func (k Key) spell(cards order.CardKey) (spelling, error) {
	k = k.trimmed()
	switch {
	case !slices.Contains(Fields, k.Field):
		return spelling{}, refuse("field", "must be one of "+strings.Join(Fields, ", "))
	case k.Value == "" || !storable(k.Value, maxValueLength):
		return spelling{}, refuse("value", "must be text of 1 to 256 characters")
	case k.Field == "ip":
		network, ok := parseNetwork(k.Value)
		if !ok {
			return spelling{}, refuse("value", "must be an IP address, or a range such as 203.0.113.0/24")
		}
		return spelling{k.Field, network.String(), network.String()}, nil
	case k.Field == "card":
		card, err := cards.Protect(k.Value)
		if err != nil {
			return spelling{}, refuse("value", err.Error())
		}
		return spelling{k.Field, card, card}, nil
	case k.isAddress():
		return spelling{k.Field, addressEntity(k.Value), order.ExactAddress(k.Value)}, nil
	}
	entity := order.TextField(k.Field).Entity(k.Value)
	if entity == "" {
		return spelling{}, refuse("value", "is not a valid "+k.Field)
	}
	return spelling{k.Field, entity, entity}, nil
}

// addressEntity returns the spelling that all variants of an e-mail address share.
var addressEntity = order.TextField("email").Entity

// Respell returns the key under which an entry that was stored in an older spelling belongs today.
// One that could not be added today keeps its key, so that it can be found and removed.
func (k Key) Respell(list List, cards order.CardKey) Key {
	sp, err := k.spell(cards)
	if err != nil || k.Field == "email" && checkAddress(k.Value) != nil {
		return k
	}
	return sp.keyOn(list)
}

// storedAs returns the keys under which the lists may hold what someone typed: on either list, and as a block only.
// It takes the values that Add refuses, as earlier releases stored them.
func (k Key) storedAs(cards order.CardKey) (either []Key, block Key, err error) {
	k = k.trimmed()
	sp, err := k.spell(cards)
	_, full := order.FullCardNumber(k.Value)
	_, isCard := order.CardDigits(k.Value)
	switch {
	case err != nil && k.Field == "card" && isCard && !full && storable(k.Value, maxValueLength):
		return []Key{k}, k, nil
	case err != nil:
		return nil, Key{}, err
	case k.Field == "email" && checkAddress(k.Value) != nil:
		sp.entity = sp.exact
	}
	return slices.Compact([]Key{sp.keyOn(Allow), k}), Key{k.Field, sp.entity}, nil
}

// parseNetwork takes a lone IPv6 address for its /64, as the windows do, and one that stands for an IPv4 host for that host.
func parseNetwork(text string) (netip.Prefix, bool) {
	addr, err := netip.ParseAddr(text)
	if err == nil {
		host := order.Host(addr)
		network, err := host.Prefix(min(64, host.BitLen()))
		return network, err == nil
	}
	network, err := netip.ParsePrefix(text)
	addr = network.Addr()
	host := order.Host(addr)
	endsInHost := addr.Is6() && host.Is4() && slices.Equal(addr.AsSlice()[12:], host.AsSlice())
	switch {
	case addr.Is4In6(), endsInHost && network.Bits() > 96:
		network = netip.PrefixFrom(host, network.Bits()-96)
	case network.IsSingleIP():
		network = netip.PrefixFrom(host, host.BitLen())
	}
	return network.Masked(), err == nil && network.IsValid()
}
