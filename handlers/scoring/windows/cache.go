package windows

import (
	"math"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	// minCached is the length from which a log is cached, so that only its
	// new entries are read. It caps what a log that is read whole can cost.
	minCached   = 128
	cacheBudget = 48 << 20
	// A log this long is kept beyond the budget while it is in use: reading it
	// again for each batch would make an order's cost grow with its window.
	minPinned = 16_384
	pinnedFor = time.Minute
	// cacheTTL is far below any key's TTL, so a cached log has not expired.
	cacheTTL = 10 * time.Minute
)

// cache holds a worker's long logs. The store's lock guards it, and them.
type cache struct {
	logs  *simplelru.LRU[logKey, *cachedLog]
	bytes int
}

type cachedLog struct {
	log
	used      time.Time
	charged   int
	trimAfter trimPoint
}

// catchUp appends what was read from an offset on, except what another batch has appended since.
func (l *cachedLog) catchUp(offset int, read string) {
	if known := len(l.data) - offset; known < len(read) {
		extend(&l.log, read[known:])
	}
}

func newCache() *cache {
	c := &cache{}
	c.logs, _ = simplelru.NewLRU(math.MaxInt, func(_ logKey, l *cachedLog) { c.bytes, l.charged = c.bytes-l.charged, 0 }) // the size is valid
	return c
}

func (c *cache) get(key logKey, now time.Time) *cachedLog {
	l, ok := c.logs.Get(key)
	if ok && now.Sub(l.used) > cacheTTL {
		c.logs.Remove(key)
		return nil
	}
	return l
}

// put caches a log that is new or has grown.
func (c *cache) put(key logKey, l *cachedLog, now time.Time) {
	if old, ok := c.logs.Peek(key); ok && old != l {
		c.logs.Remove(key)
	}
	c.bytes += l.bytes() - l.charged
	l.used, l.charged = now, l.bytes()
	c.logs.Add(key, l)
}

// shrink evicts the least recently used logs.
func (c *cache) shrink(now time.Time) {
	pinned := 0
	for range c.logs.Len() {
		key, l, _ := c.logs.GetOldest()
		idle := now.Sub(l.used)
		switch {
		case c.bytes-pinned <= cacheBudget && idle <= cacheTTL:
			return
		case l.len() >= minPinned && idle < pinnedFor:
			pinned += l.charged
			c.logs.Get(key)
		default:
			c.logs.Remove(key)
		}
	}
}
