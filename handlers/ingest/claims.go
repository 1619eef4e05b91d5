package ingest

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jmoiron/sqlx"

	"sluice/handlers/order"
	"sluice/middleware/groupcommit"
	"sluice/middleware/postgres"
)

// Claims remembers which order first used an id, until the order is stored.
type Claims struct {
	db      *sqlx.DB
	batcher *groupcommit.Batcher[claim, first]
}

type claim struct {
	id        string
	hash      order.Hash
	createdAt time.Time
}

// first is the claim that holds an id.
type first struct {
	claim
	fresh  bool // made by this very call
	stored bool
}

// NewClaims returns the claims of a migrated database.
func NewClaims(db *sqlx.DB) *Claims {
	c := &Claims{db: db}
	c.batcher = groupcommit.New(groupcommit.Options{Max: 1024, Timeout: 15 * time.Second}, c.takeAll)
	return c
}

// claimSQL returns only the ids that were taken. Its update changes nothing, but
// makes RETURNING show a claim that a concurrent transaction has just committed.
const claimSQL = `
WITH given AS (
	SELECT * FROM unnest($1::text[], $2::bytea[], $3::timestamptz[]) AS given (id, content_hash, created_at)
), stored AS (
	SELECT id, content_hash, created_at FROM orders WHERE id = ANY($1)
), claimed AS (
	INSERT INTO order_claims AS c (id, content_hash, created_at)
	SELECT * FROM given WHERE id NOT IN (SELECT id FROM stored)
	ON CONFLICT (id) DO UPDATE SET claimed_at = c.claimed_at
	RETURNING id, content_hash, created_at, xmax = 0 AS fresh
)
SELECT id, content_hash, created_at, false FROM claimed WHERE NOT fresh UNION ALL SELECT *, true FROM stored`

func (c *Claims) takeAll(ctx context.Context, calls []groupcommit.Call[claim, first]) error {
	// In id order and each id once, or two processes' batches could deadlock.
	claims := groupcommit.Inputs(calls)
	slices.SortStableFunc(claims, func(a, b claim) int { return cmp.Compare(a.id, b.id) })
	claims = slices.CompactFunc(claims, func(a, b claim) bool { return a.id == b.id })
	ids := make([]string, len(claims))
	hashes := make([][]byte, len(claims))
	times := make([]time.Time, len(claims))
	for i := range claims {
		ids[i], hashes[i], times[i] = claims[i].id, claims[i].hash[:], claims[i].createdAt
	}
	firsts := make(map[string]first, len(claims))
	err := postgres.QueryByIndex(ctx, c.db, func(rows pgx.Rows) error {
		var f first
		var hash []byte
		err := rows.Scan(&f.id, &hash, &f.createdAt, &f.stored)
		copy(f.hash[:], hash)
		f.createdAt = f.createdAt.UTC()
		firsts[f.id] = f
		return err
	}, claimSQL, ids, hashes, times)
	if err != nil {
		return err
	}
	for i := range calls {
		own := calls[i].In
		f, taken := firsts[own.id]
		if !taken { // of several calls with one id, the first has made the claim
			f = first{claim: own}
			firsts[own.id] = f
		}
		f.fresh = !taken
		calls[i].Out = f
	}
	return nil
}

// Taken returns those of the ids that an order has, whether it is stored yet or not.
func (c *Claims) Taken(ctx context.Context, ids []string) (map[string]bool, error) {
	taken := map[string]bool{}
	err := postgres.QueryByIndex(ctx, c.db, func(rows pgx.Rows) error {
		var id string
		err := rows.Scan(&id)
		taken[id] = true
		return err
	}, `SELECT id FROM orders WHERE id = ANY($1) UNION ALL SELECT id FROM order_claims WHERE id = ANY($1)`, ids)
	return taken, err
}

// release frees ids that were claimed for orders which were then refused.
func (c *Claims) release(ctx context.Context, ids []string) error {
	_, err := c.db.ExecContext(ctx, `
		DELETE FROM order_claims WHERE id = ANY(ARRAY(SELECT id FROM order_claims WHERE id = ANY($1) ORDER BY id FOR UPDATE))`,
		postgres.Replan, ids)
	return err
}

// Prune deletes the claims that a row has taken over. Those with no row (a key
// sent beside an id, an order that Kafka never got) go after two days.
func (c *Claims) Prune(ctx context.Context) error {
	_, err := c.db.ExecContext(ctx, `
		DELETE FROM order_claims WHERE id IN (
			SELECT id FROM order_claims c
			WHERE claimed_at < now() - interval '2 days'
				OR EXISTS (SELECT FROM orders o WHERE o.id = c.id AND o.scored_at < now() - interval '1 minute')
			FOR UPDATE SKIP LOCKED)`)
	return postgres.Classify(err)
}
