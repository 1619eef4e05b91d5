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

func (e AuthError) Error() string { return string(e) }

// The reasons why a key or a session does not work.
const (
	ErrUnknown      = AuthError("this is not a key of this Sluice")
	ErrRevoked      = AuthError("this key has been revoked")
	ErrSessionEnded = AuthError("this session has ended; sign in again")
)

// RefreshInterval is how often a process should call Refresh, and so about how long a revoked key goes on working.
const RefreshInterval = 500 * time.Millisecond

// minReadInterval limits how often unknown keys can make the cache query PostgreSQL, however many arrive.
const minReadInterval = 50 * time.Millisecond

// Cache is one process's copy of all keys and sessions. A known one is checked
// without PostgreSQL, and nothing is kept of an unknown one.
type Cache struct {
	Store
	known   atomic.Pointer[map[digest]*credential]
	reads   *groupcommit.Batcher[struct{}, struct{}]
	limiter *rate.Limiter
}

// credential is a key, or one of its sessions.
type credential struct {
	Key
	Hash      []byte
	ExpiresAt *time.Time `db:"expires_at"` // nil for a key
}

// NewCache returns a Cache that knows nothing until its first Refresh.
func NewCache(s Store) *Cache {
	c := &Cache{Store: s, limiter: rate.NewLimiter(rate.Every(minReadInterval), 1)}
	c.known.Store(new(map[digest]*credential))
	c.reads = groupcommit.New(groupcommit.Options{Max: 1 << 16, Timeout: 2 * time.Second}, c.read)
	return c
}

// Refresh returns once the Cache holds all that was committed before the call. Callers share one read.
func (c *Cache) Refresh(ctx context.Context) error {
	_, err := c.reads.Do(ctx, struct{}{})
	return fault.Outage(fault.Postgres, err)
}

func (c *Cache) read(ctx context.Context, _ []groupcommit.Call[struct{}, struct{}]) error {
	if err := c.limiter.Wait(ctx); err != nil {
		return err
	}
	var all []*credential
	err := c.DB.SelectContext(ctx, &all, `
		SELECT `+keyColumns+`, hash, NULL AS expires_at FROM api_keys
		UNION ALL
		SELECT `+keyColumns+`, s.hash, expires_at FROM sessions s JOIN api_keys ON id = key_id WHERE expires_at > now()`)
	if err != nil {
		return err
	}
	before, known := *c.known.Load(), make(map[digest]*credential, len(all))
	for _, cred := range all {
		// A database that has gone back in time, as in a failover, does not make a revoked key work again.
		seen := before[digest(cred.Hash)]
		if seen != nil && cred.RevokedAt == nil {
			cred.RevokedAt = seen.RevokedAt
		}
		known[digest(cred.Hash)] = cred
	}
	c.known.Store(&known)
	return nil
}

// find returns a credential or nil. It refreshes on a miss, as another process may just have made it.
func (c *Cache) find(ctx context.Context, secret string) (*credential, error) {
	d := digestOf(secret)
	if cred := (*c.known.Load())[d]; cred != nil {
		return cred, nil
	}
	err := c.Refresh(ctx)
	return (*c.known.Load())[d], err
}

// Check returns the key, a AuthError, or an outage if only PostgreSQL could tell.
func (c *Cache) Check(ctx context.Context, key string) (*Key, error) {
	if _, ok := IDOf(key); !ok {
		return nil, ErrUnknown
	}
	cred, err := c.find(ctx, key)
	switch {
	case err != nil:
		return nil, err
	case cred == nil:
		return nil, ErrUnknown
	case cred.RevokedAt != nil:
		return nil, ErrRevoked
	default:
		return &cred.Key, nil
	}
}

// CheckSession is Check for a session's token, which has another form than a key.
func (c *Cache) CheckSession(ctx context.Context, token string) (*Key, error) {
	if len(token) != secretLength {
		return nil, ErrSessionEnded
	}
	cred, err := c.find(ctx, token)
	switch {
	case err != nil:
		return nil, err
	case cred == nil, cred.RevokedAt != nil, time.Now().After(*cred.ExpiresAt):
		return nil, ErrSessionEnded
	default:
		return &cred.Key, nil
	}
}
