package windows

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"sluice/middleware/fault"
)

// ErrStale means that Redis may lack orders that PostgreSQL has. Nothing can be
// scored until the windows are rebuilt in a new keyspace.
var ErrStale = errors.New("the windows in Redis are stale")

// Keyspace is one generation of the logs in Redis.
type Keyspace struct {
	Redis  *redis.Client
	Prefix string
}

// A keyspace has one hash, its state, which says that its logs are complete. Beside the fields below,
// it maps each hour of event time to when its first order was appended.
const (
	serverField = "server"  // set when a rebuild starts
	layoutField = "layout"  // set when it is complete
	oldestField = "oldest"  // the stored orders' event times at the rebuild
	newestField = "newest"  //
	writesField = "batches" // only ever rises, unless Redis is rolled back
)

func (k Keyspace) state() string { return k.Prefix + "state" }

func (k Keyspace) log(key logKey) string { return k.Prefix + string(key[:]) }

// keyspaceCheck tells whether a keyspace has lost anything. Queued last in a
// pipeline, it covers all the commands before it.
type keyspaceCheck struct {
	state         *redis.SliceCmd
	server, stats *redis.StringCmd
}

func (k Keyspace) queueCheck(ctx context.Context, pipe redis.Pipeliner) keyspaceCheck {
	return keyspaceCheck{pipe.HMGet(ctx, k.state(), serverField, layoutField), pipe.Info(ctx, "server"), pipe.Info(ctx, "stats")}
}

// identity changes when Redis restarts, fails over or evicts a key.
func (c keyspaceCheck) identity() string {
	return infoField(c.server.Val(), "run_id") + " " + infoField(c.stats.Val(), "evicted_keys")
}

func (c keyspaceCheck) intact() error {
	built, ok := c.state.Val()[0].(string)
	switch now := c.identity(); {
	case !ok:
		return fmt.Errorf("%w: Redis is new or was emptied", ErrStale)
	case strings.Split(built, " ")[0] != strings.Split(now, " ")[0]:
		return fmt.Errorf("%w: Redis was restarted or replaced", ErrStale)
	case built != now:
		return fmt.Errorf("%w: Redis has evicted keys; give it more memory and set maxmemory-policy to noeviction", ErrStale)
	}
	return nil
}

func (c keyspaceCheck) complete(layout string) error {
	if err := c.intact(); err != nil {
		return err
	}
	switch built, ok := c.state.Val()[1].(string); {
	case !ok:
		return fmt.Errorf("%w: their rebuild has not finished", ErrStale)
	case built != layout:
		return fmt.Errorf("%w: the rules need other windows", ErrStale)
	}
	return nil
}

func infoField(info, name string) string {
	_, rest, _ := strings.Cut(info, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

func run(ctx context.Context, pipe redis.Pipeliner) error {
	_, err := pipe.Exec(ctx)
	return fault.Outage(fault.Redis, err)
}

func hourOf(at int64) int64 { return time.UnixMicro(at).Truncate(time.Hour).UnixMicro() }

func (k Keyspace) noteHour(ctx context.Context, pipe redis.Pipeliner, hour int64, now time.Time) {
	pipe.HSetNX(ctx, k.state(), strconv.FormatInt(hour, 10), now.Unix())
}

// Drop deletes the keyspace, starting with its state.
func (k Keyspace) Drop(ctx context.Context) error {
	keys, cursor := []string{k.state()}, uint64(0)
	for first := true; ; first = false {
		if len(keys) > 0 {
			if err := k.Redis.Unlink(ctx, keys...).Err(); err != nil {
				return fault.Outage(fault.Redis, err)
			}
		}
		if cursor == 0 && !first {
			return nil
		}
		var err error
		keys, cursor, err = k.Redis.Scan(ctx, cursor, k.Prefix+"*", 10_000).Result()
		if err != nil {
			return fault.Outage(fault.Redis, err)
		}
	}
}
