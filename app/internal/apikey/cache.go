package apikey

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"sluice/middleware/fault"
	"sluice/middleware/groupcommit"
)

// AuthError says why a key or a session does not work. Its text is for the caller.
type AuthError string

func (r AuthError) Error() string { return string(r) }

// The reasons.
const (
	ErrUnknown      = AuthError("this is not a key of this Sluice")
	ErrRevoked      = AuthError("this key has been revoked")
	ErrSessionEnded = AuthError("this session has ended; sign in again")
)

// RefreshInterval is how often a process should call Refresh, and so about how long a revoked key goes on working.
const RefreshInterval = 500 * time.Millisecond

// leastPause between two reads is all that unknown keys can ask of PostgreSQL, however many arrive.
const leastPause = 50 * time.Millisecond

// Cache is one process's copy of all keys and sessions. A known one is checked
// without PostgreSQL, and nothing is kept of an unknown one.
type Cache struct {
	Store
	known atomic.Pointer[map[digest]*credential]
	reads *groupcommit.Batcher[struct{}, struct{}]
	pace  *rate.Limiter
}

// credential is a key, or one of its sessions.
type credential struct {
	Key
	Hash      []byte
	ExpiresAt *time.Time `db:"expires_at"` // only a session does
}

// NewCache returns a Cache that knows nothing until its first Refresh.
func NewCache(s Store) *Cache {
	r := &Cache{Store: s, pace: rate.NewLimiter(rate.Every(leastPause), 1)}
	r.known.Store(new(map[digest]*credential))
	r.reads = groupcommit.New(groupcommit.Options{Max: 1 << 16, Timeout: 2 * time.Second}, r.read)
	return r
}

// Refresh returns once the Cache holds all that was committed before the call. Callers share one read.
func (r *Cache) Refresh(ctx context.Context) error {
	_, err := r.reads.Do(ctx, struct{}{})
	return fault.Outage(fault.Postgres, err)
}

func (r *Cache) read(ctx context.Context, _ []groupcommit.Call[struct{}, struct{}]) error {
	if err := r.pace.Wait(ctx); err != nil {
		return err
	}
	var all []*credential
	err := r.DB.SelectContext(ctx, &all, `
		SELECT `+keyColumns+`, hash, NULL AS expires_at FROM api_keys
		UNION ALL
		SELECT `+keyColumns+`, s.hash, expires_at FROM sessions s JOIN api_keys ON id = key_id WHERE expires_at > now()`)
	if err != nil {
		return err
	}
	before, known := *r.known.Load(), make(map[digest]*credential, len(all))
	for _, c := range all {
		// A database that has gone back in time, as in a failover, revives no key.
		if seen := before[digest(c.Hash)]; seen != nil && c.RevokedAt == nil {
			c.RevokedAt = seen.RevokedAt
		}
		known[digest(c.Hash)] = c
	}
	r.known.Store(&known)
	return nil
}

// find looks again for what it does not know, which another process may just have made.
func (r *Cache) find(ctx context.Context, secret string) (*credential, error) {
	d := digestOf(secret)
	if c := (*r.known.Load())[d]; c != nil {
		return c, nil
	}
	err := r.Refresh(ctx)
	return (*r.known.Load())[d], err
}

// Check returns the key, a AuthError, or an outage if only PostgreSQL could tell.
func (r *Cache) Check(ctx context.Context, key string) (*Key, error) {
	if _, ok := IDOf(key); !ok {
		return nil, ErrUnknown
	}
	switch c, err := r.find(ctx, key); {
	case err != nil:
		return nil, err
	case c == nil:
		return nil, ErrUnknown
	case c.RevokedAt != nil:
		return nil, ErrRevoked
	default:
		return &c.Key, nil
	}
}

// CheckSession is Check for a session's token, which has another form than a key.
func (r *Cache) CheckSession(ctx context.Context, token string) (*Key, error) {
	if len(token) != secretLength {
		return nil, ErrSessionEnded
	}
	switch c, err := r.find(ctx, token); {
	case err != nil:
		return nil, err
	case c == nil, c.RevokedAt != nil, time.Now().After(*c.ExpiresAt):
		return nil, ErrSessionEnded
	default:
		return &c.Key, nil
	}
}
