package batch

import (
	"os"
	"strconv"
	"sync/atomic"
	"time"
)

// Under a backlog a call spends its time in queues anyway, so a small batch may
// wait a moment for more: a round trip costs as much as a dozen calls.
var (
	crowd  = int64(512)          // calls waiting, in all of the process's batchers
	plenty = knob("PLENTY", 256) // calls that make a round trip worth its cost
	linger = time.Duration(knob("LINGER", 8)) * time.Millisecond
)

func knob(n string, d int) int {
	if v, err := strconv.Atoi(os.Getenv(n)); err == nil {
		return v
	}
	return d
}

var waiting atomic.Int64

func crowded() bool { return waiting.Load() >= crowd }
