// Package notify logs a confirmation of each payment, and sends verdicts and
// payments to webhook endpoints, signed as the Standard Webhooks specification says.
package notify

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jmoiron/sqlx"

	"sluice/handlers/audit"
	"sluice/handlers/order"
	"sluice/middleware/fault"
	"sluice/middleware/httppost"
	"sluice/middleware/postgres"
)

// ErrNotFound means that no endpoint has the id.
const ErrNotFound = fault.NotFound("no webhook endpoint has this id")

// Endpoint is a URL that receives webhooks for the events after its creation.
type Endpoint struct {
	ID        int64     `json:"id"`
	URL       string    `json:"url"`
	Types     Types     `json:"types" nullable:"false" doc:"Empty for all."`
	CreatedAt time.Time `json:"created_at" db:"created_at"`
	Secret    string    `json:"secret,omitempty" doc:"Signs its webhooks. It is shown only when the endpoint is added."`
}

// Types are the event types that an endpoint subscribes to.
type Types []string

// Scan implements sql.Scanner.
func (t *Types) Scan(column any) error { return json.Unmarshal(fmt.Appendf(nil, "%s", column), t) }

// Store keeps endpoints and deliveries in PostgreSQL.
type Store struct{ DB *sqlx.DB }

// Add creates an endpoint, with a new secret.
func (s *Store) Add(ctx context.Context, address string, types []string) (*Endpoint, error) {
	if err := httppost.CheckURL(address); err != nil {
		return nil, order.Invalid{{Field: "url", Message: err.Error()}}
	}
	key := make([]byte, 32)
	_, _ = rand.Read(key) // never fails
	e := &Endpoint{
		URL: address, Types: append(Types{}, types...),
		CreatedAt: time.Now().UTC().Truncate(time.Microsecond), Secret: "whsec_" + base64.StdEncoding.EncodeToString(key),
	}
	return e, postgres.InTx(ctx, s.DB, func(tx *sqlx.Tx) error {
		err := tx.GetContext(ctx, &e.ID, `
			INSERT INTO notify.endpoints (url, types, created_at, secret) VALUES ($1, to_jsonb($2::text[]), $3, $4) RETURNING id`,
			e.URL, []string(e.Types), e.CreatedAt, e.Secret)
		if err != nil {
			return postgres.Classify(err)
		}
		return auditEndpoint(ctx, tx, "webhook.add", e.ID, e.URL)
	})
}

// Remove ends all sending to an endpoint.
func (s *Store) Remove(ctx context.Context, id int64) (*Endpoint, error) {
	var e Endpoint
	return &e, postgres.InTx(ctx, s.DB, func(tx *sqlx.Tx) error {
		err := tx.GetContext(ctx, &e, `
			UPDATE notify.endpoints SET removed_at = now(), secret = '' WHERE id = $1 AND removed_at IS NULL
			RETURNING id, url, types, created_at`, id)
		if errors.Is(err, sql.ErrNoRows) {
			return ErrNotFound
		}
		e.CreatedAt = e.CreatedAt.UTC()
		if err != nil {
			return postgres.Classify(err)
		}
		return auditEndpoint(ctx, tx, "webhook.remove", id, e.URL)
	})
}

// auditEndpoint records a change in the audit trail. It names only the host: the rest of a URL may hold a secret.
func auditEndpoint(ctx context.Context, tx *sqlx.Tx, action string, id int64, address string) error {
	u, err := url.Parse(address)
	if err != nil {
		return err
	}
	detail := struct {
		Host string `json:"host"`
	}{u.Host}
	return audit.Record(ctx, tx, audit.Change{Action: action, Subjects: []string{fmt.Sprint("webhook:", id)}, Detail: detail})
}

// Endpoints lists the endpoints, oldest first, without their secrets.
func (s *Store) Endpoints(ctx context.Context) ([]Endpoint, error) {
	all, err := s.endpointsWithSecrets(ctx)
	for i := range all {
		all[i].Secret, all[i].CreatedAt = "", all[i].CreatedAt.UTC()
	}
	return all, err
}

func (s *Store) endpointsWithSecrets(ctx context.Context) ([]Endpoint, error) {
	all := []Endpoint{}
	err := s.DB.SelectContext(ctx, &all, `
		SELECT id, url, types, created_at, secret FROM notify.endpoints WHERE removed_at IS NULL ORDER BY created_at`)
	return all, postgres.Classify(err)
}

// From returns a time before which no endpoint wants an event, or the zero time if there is no endpoint.
func (s *Store) From(ctx context.Context) (time.Time, error) {
	all, err := s.endpointsWithSecrets(ctx)
	if len(all) == 0 {
		return time.Time{}, err
	}
	return all[0].CreatedAt.Add(-order.MaxAhead), nil // a record's time may come from another clock
}
