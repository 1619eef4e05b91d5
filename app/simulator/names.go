package simulator

import (
	"encoding/binary"
	"hash/fnv"
	"net/netip"
	"strconv"
)

// names generates entities that are unique within a run.
type names struct {
	run       string
	offset    uint32 // of this run in the address ranges
	serial    int
	addresses uint32
}

func newNames(run string) names {
	hash := fnv.New32a()
	hash.Write([]byte(run))
	// The multiplication spreads runs with similar names far apart.
	return names{run: run, offset: hash.Sum32() * 2654435761}
}

func (n *names) next(prefix string) string {
	n.serial++
	return prefix + "_" + n.run + "_" + strconv.Itoa(n.serial)
}

// address returns one from 198.18.0.0/15 (benchmarks) or 2001:db8::/32
// (documentation). The first range is too small for a long run: strangers
// would share addresses and look like card testers.
func (n *names) address() string {
	n.addresses++
	at := n.offset + n.addresses
	if n.addresses < 10_000 && n.addresses%4 != 0 {
		return netip.AddrFrom4([4]byte{198, 18 + byte(at>>16&1), byte(at >> 8), byte(at)}).String()
	}
	ip := [16]byte{0x20, 0x01, 0x0d, 0xb8, 15: 1}
	binary.BigEndian.PutUint32(ip[4:], at) // each in a /64 of its own
	return netip.AddrFrom16(ip).String()
}
