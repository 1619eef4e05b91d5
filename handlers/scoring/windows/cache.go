package windows

import (
	"math"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	// minCached is the length from which a log is remembered, so that only its
	// new entries are read. It caps what a log that is read whole can cost.
	minCached   = 128
	cacheBudget = 48 << 20
	// A log this long is kept beyond the budget while it is in use: reading it
	// again for each batch would make an order's cost grow with its window.
	minPinned = 16_384
	pinnedFor = time.Minute
	// cacheLife is far below any key's life, so a remembered log has not expired.
	cacheLife = 10 * time.Minute
)

// cache holds a worker's long logs. Only the store's flush touches it.
type cache struct {
	logs  *simplelru.LRU[logKey, *cached]
	bytes int
}

type cached struct {
	log
	used      time.Time
	charged   int
	trimAfter trimPoint
}

func newCache() *cache {
	c := &cache{}
	c.logs, _ = simplelru.NewLRU(math.MaxInt, func(_ logKey, l *cached) { c.bytes -= l.charged }) // the size is valid
	return c
}

func (c *cache) get(key logKey, now time.Time) *cached {
	l, ok := c.logs.Get(key)
	if ok && now.Sub(l.used) > cacheLife {
		c.logs.Remove(key)
		return nil
	}
	return l
}

// put remembers a log that is new or has grown.
func (c *cache) put(key logKey, l *cached, now time.Time) {
	c.bytes += l.bytes() - l.charged
	l.used, l.charged = now, l.bytes()
	c.logs.Add(key, l)
}

// shrink forgets the logs used longest ago.
func (c *cache) shrink(now time.Time) {
	pinned := 0
	for range c.logs.Len() {
		key, l, _ := c.logs.GetOldest()
		idle := now.Sub(l.used)
		switch {
		case c.bytes-pinned <= cacheBudget && idle <= cacheLife:
			return
		case l.len() >= minPinned && idle < pinnedFor:
			pinned += l.charged
			c.logs.Get(key)
		default:
			c.logs.Remove(key)
		}
	}
}
