package apikey

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/handlers/order"
	"sluice/middleware/fault"
	"sluice/test/servers"
)

func TestMain(m *testing.M) { servers.Main(m) }

// newCache returns a cache on a new database, and an analyst's key that it has not seen yet.
func newCache(t *testing.T) (*Cache, Issued) {
	db := servers.MigratedDB(t)
	c := NewCache(Store{DB: db})
	key, err := c.Create(t.Context(), Request{Role: Analyst, Name: "desk"})
	require.NoError(t, err)
	return c, key
}

func TestAKeyWorksUntilItIsRevokedAndNoRestoreRevivesIt(t *testing.T) {
	c, key := newCache(t)
	ctx := t.Context()
	found, err := c.Check(ctx, key.Secret)
	require.NoError(t, err)
	assert.Equal(t, key.Key, *found)
	_, err = c.Check(ctx, keyPrefix+key.ID+"_"+strings.Repeat("a", secretLength))
	require.ErrorIs(t, err, ErrUnknown)

	revoked, err := c.Revoke(ctx, "desk")
	require.NoError(t, err)
	again, err := c.Revoke(ctx, key.ID)
	require.NoError(t, err)
	assert.Equal(t, revoked, again)
	require.NoError(t, c.Refresh(ctx))
	_, err = c.Check(ctx, key.Secret)
	require.ErrorIs(t, err, ErrRevoked)

	c.DB.MustExec(`UPDATE api_keys SET revoked_at = NULL`)
	require.NoError(t, c.Refresh(ctx))
	_, err = c.Check(ctx, key.Secret)
	require.ErrorIs(t, err, ErrRevoked, "the cache remembers")
	require.NoError(t, c.RestoreRevocation(ctx, revoked))
	all, err := c.List(ctx)
	require.NoError(t, err)
	assert.Equal(t, []Key{revoked}, all)

	_, err = c.Create(ctx, Request{Role: Admin, Name: "desk"})
	require.ErrorIs(t, err, ErrNameTaken)
}

func TestOnlyKnownKeysAreCheckedWhilePostgreSQLIsDown(t *testing.T) {
	c, key := newCache(t)
	require.NoError(t, c.Refresh(t.Context()))
	require.NoError(t, c.DB.Close())

	_, err := c.Check(t.Context(), key.Secret)
	require.NoError(t, err)
	_, err = c.Check(t.Context(), "not a key")
	require.ErrorIs(t, err, ErrUnknown)
	_, err = c.Check(t.Context(), keyPrefix+randomText(idLength)+"_"+randomText(secretLength))
	assert.True(t, fault.IsOutage(err), "another process may just have made it: %v", err)
}

func TestWhatEndsASession(t *testing.T) {
	c, key := newCache(t)
	ctx := t.Context()
	start := func() string {
		token, err := c.StartSession(ctx, key.ID)
		require.NoError(t, err)
		return token
	}
	endings := []struct {
		name string
		end  func(token string)
	}{
		{"signing out", func(token string) { require.NoError(t, c.EndSession(ctx, token)) }},
		{"expiry", func(string) { c.DB.MustExec(`UPDATE sessions SET expires_at = now() - interval '1 second'`) }},
		{"a restore", func(string) { require.NoError(t, c.EndAllSessions(ctx)) }},
		{"too many newer ones", func(string) {
			for range maxSessions {
				start()
			}
		}},
		{"revoking its key", func(string) {
			_, err := c.Revoke(ctx, key.ID)
			require.NoError(t, err)
		}},
	}
	for _, ending := range endings {
		token := start()
		found, err := c.CheckSession(ctx, token)
		require.NoError(t, err, ending.name)
		assert.Equal(t, Analyst, found.Role)

		ending.end(token)
		require.NoError(t, c.Refresh(ctx))
		_, err = c.CheckSession(ctx, token)
		require.ErrorIs(t, err, ErrSessionEnded, ending.name)
	}
}

func TestCreateRefusesABadRoleOrName(t *testing.T) {
	for _, r := range []Request{{Role: Anyone}, {Role: "root"}, {Role: Admin, Name: "-x"}, {Role: Admin, Name: strings.Repeat("x", 65)}} {
		_, err := Store{}.Create(t.Context(), r)
		require.ErrorAs(t, err, &order.Invalid{}, r)
	}
}

func TestARoleCoversItselfAndThoseBelowIt(t *testing.T) {
	roles := []Role{Anyone, Ingest, Analyst, Admin}
	for i, held := range roles {
		for j, needed := range roles {
			assert.Equal(t, i >= j, held.Covers(needed), "%s, %s", held, needed)
		}
		assert.False(t, held.Covers(""), "a route without a role is closed")
	}
}
