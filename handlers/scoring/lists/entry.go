// Package lists allows and blocks customers, cards, e-mail addresses, devices,
// and IP addresses or ranges. PostgreSQL keeps the entries, and each worker
// holds their hashes in memory.
package lists

import (
	"net/netip"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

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

// Fields are those that can be listed.
var Fields = []string{"customer", "card", "email", "device", "ip"}

// Key names an entity.
type Key struct {
	Field string `json:"field" doc:"customer, card, email, device or ip."`
	Value string `json:"value" doc:"For ip, an address or a range such as 203.0.113.0/24."`
}

// Entry is one entity on a list.
type Entry struct {
	List List `json:"list" enum:"allow,block"`
	Key
	Note      string     `json:"note,omitempty"`
	ExpiresAt *time.Time `json:"expires_at,omitempty" db:"expires_at"`
	AddedAt   time.Time  `json:"added_at,omitzero" db:"added_at" required:"false" readOnly:"true"`
}

func refuse(field, message string) error { return order.Invalid{{Field: field, Message: message}} }

// canonical spells the key as an order's entity is spelt.
func (k Key) canonical(cards order.CardKey) (Key, error) {
	k.Field, k.Value = strings.ToLower(strings.TrimSpace(k.Field)), strings.TrimSpace(k.Value)
	switch {
	case !slices.Contains(Fields, k.Field):
		return k, refuse("field", "must be one of "+strings.Join(Fields, ", "))
	case k.Value == "" || !storable(k.Value, maxValueLength):
		return k, refuse("value", "must be text of 1 to 256 characters")
	case k.Field == "ip":
		network, ok := parseNetwork(k.Value)
		if k.Value = network.String(); !ok {
			return k, refuse("value", "must be an IP address, or a range such as 203.0.113.0/24")
		}
		return k, nil
	case k.Field == "card":
		var err error
		if k.Value, err = cards.Protect(k.Value); err != nil {
			return k, refuse("value", err.Error())
		}
	}
	field, _ := order.FieldNamed(k.Field)
	k.Value = field.Entity(order.Facts{Order: &order.Order{Customer: k.Value, Card: k.Value, Email: k.Value, Device: k.Value}})
	return k, nil
}

func storable(text string, length int) bool {
	return utf8.RuneCountInString(text) <= length && !strings.Contains(text, "\x00")
}

// parseNetwork takes a lone IPv6 address for its /64, as the windows do.
func parseNetwork(text string) (netip.Prefix, bool) {
	if addr, err := netip.ParseAddr(text); err == nil {
		network, err := addr.Unmap().Prefix(min(64, addr.Unmap().BitLen()))
		return network, err == nil
	}
	network, err := netip.ParsePrefix(text)
	if addr := network.Addr(); addr.Is4In6() {
		network = netip.PrefixFrom(addr.Unmap(), network.Bits()-96)
	}
	return network.Masked(), err == nil && network.IsValid()
}
