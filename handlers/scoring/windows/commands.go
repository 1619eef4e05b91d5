package windows

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// commands queues the commands that go out once for each log. It keeps their
// memory for the next pipeline: made one by one, they would be a fifth of a worker's garbage.
type commands struct {
	all    []redis.IntCmd
	args   []any
	writes []write
}

// write is what one log's commands point to.
type write struct {
	name, entries blob
	seconds       int64
	shape         *shape
	result        *redis.IntCmd // of the append
}

// blob is an argument that go-redis can be given without an allocation.
type blob []byte

func (b *blob) MarshalBinary() ([]byte, error) { return *b, nil }

// reset makes room for so many logs. The commands of the last pipeline are void.
func (c *commands) reset(logs int) {
	if logs > cap(c.writes) {
		logs += logs / 2
		*c = commands{make([]redis.IntCmd, 0, 2*logs), make([]any, 0, 6*logs), make([]write, 0, logs)}
	}
	c.all, c.args, c.writes = c.all[:0], c.args[:0], c.writes[:0]
}

// append queues an append to a log, and a new expiry unless that is zero. It returns the log's name.
func (c *commands) append(ctx context.Context, pipe redis.Pipeliner, k Keyspace, s *shape, key logKey, entries []byte, expiry time.Duration) *blob {
	c.writes = c.writes[:len(c.writes)+1]
	w := &c.writes[len(c.writes)-1]
	*w = write{name: append(append(w.name[:0], k.Prefix...), key[:]...), entries: entries, seconds: int64(expiry.Seconds()), shape: s}
	c.queue(ctx, pipe, "append", &w.name, &w.entries)
	w.result = &c.all[len(c.all)-1]
	if expiry != 0 {
		c.queue(ctx, pipe, "expire", &w.name, &w.seconds)
	}
	return &w.name
}

func (c *commands) queue(ctx context.Context, pipe redis.Pipeliner, command, key, value any) {
	c.args = append(c.args, command, key, value)
	c.all = append(c.all, *redis.NewIntCmd(ctx, c.args[len(c.args)-3:]...))
	_ = pipe.Process(ctx, &c.all[len(c.all)-1]) // only queues
}
