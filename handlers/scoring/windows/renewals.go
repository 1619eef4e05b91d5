package windows

import (
	"encoding/binary"
	"time"
)

// renewals remembers which logs this worker has given a new expiry in the
// current period, which saves a command on most appends. Forgetting one only
// costs that command.
type renewals []uint64

func newRenewals() renewals { return make(renewals, 1<<19) }

func (r renewals) slot(key logKey, now time.Time) (slot *uint64, stamp uint64) {
	period := uint64(now.Truncate(renewEvery).Unix())
	return &r[binary.LittleEndian.Uint64(key[:])%uint64(len(r))], binary.LittleEndian.Uint64(key[8:]) + period
}

func (r renewals) has(key logKey, now time.Time) bool {
	slot, stamp := r.slot(key, now)
	return *slot == stamp
}

func (r renewals) note(key logKey, now time.Time) {
	slot, stamp := r.slot(key, now)
	*slot = stamp
}
