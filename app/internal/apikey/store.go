package apikey

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"regexp"
	"time"

	"github.com/jmoiron/sqlx"

	"sluice/handlers/audit"
	"sluice/handlers/order"
	"sluice/middleware/fault"
	"sluice/middleware/postgres"
)

// The errors of Create and Revoke.
const (
	ErrNotFound  = fault.NotFound("no key has this name or id")
	ErrNameTaken = fault.Conflict("a key has this name, or had it before it was revoked; choose another")
)

// Key is what can be shown of a key at any time.
type Key struct {
	ID        string     `json:"id" doc:"The part of the key between its underscores."`
	Name      string     `json:"name" doc:"The actor of all that it does, in the audit trail."`
	Role      Role       `json:"role" enum:"ingest,analyst,admin"`
	CreatedAt time.Time  `json:"created_at" db:"created_at"`
	RevokedAt *time.Time `json:"revoked_at,omitempty" db:"revoked_at"`
}

const keyColumns = `id, name, role, created_at AT TIME ZONE 'UTC' AS created_at, revoked_at AT TIME ZONE 'UTC' AS revoked_at`

// Request asks for a key.
type Request struct {
	Role Role   `json:"role" enum:"ingest,analyst,admin"`
	Name string `json:"name,omitempty" maxLength:"64" doc:"Who or what holds it. The role and the id, unless given." example:"checkout"`
}

// Issued is a new key.
type Issued struct {
	Key
	Secret string `json:"key" doc:"The key itself, which is never shown again."`
}

var validName = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN ._@+-]{0,63}$`)

// Store keeps keys and sessions in PostgreSQL.
type Store struct{ DB *sqlx.DB }

// Create makes a key.
func (s Store) Create(ctx context.Context, r Request) (made Issued, err error) {
	id := randomText(idLength)
	made.Secret = keyPrefix + id + "_" + randomText(secretLength)
	if !r.Role.Covers(Ingest) {
		return Issued{}, order.Invalid{{Field: "role", Message: "must be ingest, analyst or admin"}}
	}
	name := cmp.Or(r.Name, string(r.Role)+"-"+id)
	if !validName.MatchString(name) {
		const rule = "must start with a letter or digit, and have at most 64 letters, digits, spaces and . _ @ + -"
		return Issued{}, order.Invalid{{Field: "name", Message: rule}}
	}
	err = postgres.InTx(ctx, s.DB, func(tx *sqlx.Tx) error {
		err := tx.GetContext(ctx, &made.Key, `
			INSERT INTO api_keys (id, name, role, hash) VALUES ($1, $2, $3, $4) ON CONFLICT (name) DO NOTHING RETURNING `+keyColumns,
			id, name, r.Role, digestOf(made.Secret).bytes())
		if errors.Is(err, sql.ErrNoRows) {
			return ErrNameTaken
		} else if err != nil {
			return postgres.Classify(err)
		}
		return record(ctx, tx, "key.create", made.Key)
	})
	return made, err
}

// List returns all keys, the revoked ones too, oldest first.
func (s Store) List(ctx context.Context) ([]Key, error) {
	all := []Key{}
	err := s.DB.SelectContext(ctx, &all, `SELECT `+keyColumns+` FROM api_keys ORDER BY created_at, id`)
	return all, postgres.Classify(err)
}

// Revoke ends a key and its sessions. A repeat changes nothing.
func (s Store) Revoke(ctx context.Context, nameOrID string) (key Key, err error) {
	if !validName.MatchString(nameOrID) {
		return key, ErrNotFound
	}
	err = postgres.InTx(ctx, s.DB, func(tx *sqlx.Tx) error {
		err := tx.GetContext(ctx, &key,
			`SELECT `+keyColumns+` FROM api_keys WHERE $1 IN (id, name) ORDER BY id = $1 DESC LIMIT 1 FOR UPDATE`, nameOrID)
		if errors.Is(err, sql.ErrNoRows) {
			return ErrNotFound
		} else if err != nil || key.RevokedAt != nil {
			return postgres.Classify(err)
		}
		err = tx.GetContext(ctx, &key, `UPDATE api_keys SET revoked_at = now() WHERE id = $1 RETURNING `+keyColumns, key.ID)
		if err != nil {
			return postgres.Classify(err)
		}
		return record(ctx, tx, "key.revoke", key)
	})
	return key, err
}

func record(ctx context.Context, tx *sqlx.Tx, action string, key Key) error {
	return audit.Record(ctx, tx, audit.Change{Action: action, Subjects: []string{"key:" + key.Name}, Detail: key})
}
