package batch

import (
	"sync/atomic"
	"time"
)

// Under a backlog a call spends its time in queues anyway, so a small batch may
// wait a moment for more: a round trip costs as much as a dozen calls.
const (
	crowd      = 512 // calls waiting, in all of the process's batchers
	smallCrowd = 48
	plenty     = 128 // calls that make a round trip worth its cost
	linger     = 3 * time.Millisecond
)

var waiting atomic.Int64

func (o *Options) crowded() bool {
	n := waiting.Load()
	return n >= crowd || o.Patient && n >= smallCrowd
}
