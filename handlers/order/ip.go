package order

import (
	"net/netip"
	"slices"
	"strings"
)

var (
	// These ranges end in an IPv4 address.
	endInIPv4 = []netip.Prefix{
		netip.MustParsePrefix("64:ff9b::/96"),    // NAT64, RFC 6052
		netip.MustParsePrefix("::ffff:0:0:0/96"), // IPv4-translated, RFC 2765
		netip.MustParsePrefix("::/96"),           // IPv4-compatible, RFC 4291
	}
	localNAT64 = netip.MustParsePrefix("64:ff9b:1::/48") // RFC 8215
	sixToFour  = netip.MustParsePrefix("2002::/16")      // RFC 3056
	teredo     = netip.MustParsePrefix("2001::/32")      // RFC 4380
)

// Host returns the IPv4 address for which an IPv6 address stands, and any other address without its zone.
// Entities are stored, so a change here needs a rewrite in package upgrade.
func Host(addr netip.Addr) netip.Addr {
	addr = addr.Unmap().WithZone("")
	switch b := addr.As16(); {
	case addr.Is4():
		return addr
	case sixToFour.Contains(addr):
		return netip.AddrFrom4([4]byte(b[2:]))
	case teredo.Contains(addr):
		return netip.AddrFrom4([4]byte{^b[12], ^b[13], ^b[14], ^b[15]})
	case localNAT64.Contains(addr):
		return localNAT64Host(b)
	// No host's IPv4 address starts with 0, which leaves ::1 as it is.
	case b[12] != 0 && slices.ContainsFunc(endInIPv4, func(p netip.Prefix) bool { return p.Contains(addr) }):
		return netip.AddrFrom4([4]byte(b[12:]))
	}
	return addr
}

// localNAT64Host reads the IPv4 address behind a prefix of 48, 56, 64 or 96 bits. RFC 6052
// skips byte 8 and fills the rest with zeros, so the zeros at the end tell the prefix's length.
func localNAT64Host(b [16]byte) netip.Addr {
	packed := slices.Delete(b[:], 8, 9)
	for _, start := range [...]int{6, 7, 8} {
		if slices.Max(packed[start+4:]) == 0 {
			return netip.AddrFrom4([4]byte(packed[start:]))
		}
	}
	return netip.AddrFrom4([4]byte(packed[11:]))
}

func canonicalIP(ip string) string {
	if !strings.Contains(ip, ":") {
		return ip // a valid IPv4 address has one spelling
	}
	addr, err := netip.ParseAddr(strings.TrimSpace(ip))
	if err != nil {
		return ip
	}
	return Host(addr).String()
}

// ipEntity groups IPv6 addresses by /64: one subscriber owns a whole /64, and can pick a new address for each order.
func ipEntity(ip string) string {
	ip = strings.TrimSpace(ip)
	if !strings.Contains(ip, ":") {
		return ip
	}
	addr, err := netip.ParseAddr(ip)
	if err != nil {
		return ip
	}
	if host := Host(addr); host.Is4() {
		return host.String()
	}
	var buffer [48]byte
	return string(netip.PrefixFrom(addr, 64).Masked().AppendTo(buffer[:0]))
}
