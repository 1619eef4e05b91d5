package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"

	"github.com/alecthomas/kong"

	"sluice/app/api"
	"sluice/app/client"
	"sluice/app/internal/apikey"
	"sluice/app/internal/server"
	"sluice/handlers/audit"
)

type keyCommands struct {
	Keys struct {
		Create keysCreateCommand `cmd:"" help:"Make a key, and print it this once."`
		List   keysListCommand   `cmd:"" help:"List the keys, oldest first."`
		Revoke keysRevokeCommand `cmd:"" help:"Revoke a key, and end its sessions."`
	} `cmd:"" help:"Create, list and revoke API keys."`
}

// keyStore is an apikey.Store, in this process or behind the API.
type keyStore interface {
	Create(context.Context, apikey.Request) (apikey.Issued, error)
	List(context.Context) ([]apikey.Key, error)
	Revoke(ctx context.Context, nameOrID string) (apikey.Key, error)
}

// keyFlags are the flags of a command that connects to PostgreSQL directly if it is given one, and otherwise calls Sluice.
type keyFlags struct {
	DatabaseURL string `name:"database-url" help:"PostgreSQL, to work without a running Sluice or a key." placeholder:"URL"`
	remote
}

func (f keyFlags) connect(ctx context.Context, parsed *kong.Context, work func(context.Context, keyStore) error) error {
	if f.DatabaseURL != "" && !hasURLFlag(parsed) {
		ctx = audit.WithActor(ctx, "shell:"+userName()) // no key's name has a colon
		return server.WithKeys(ctx, f.DatabaseURL, func(s apikey.Store) error { return work(ctx, s) })
	}
	err := work(ctx, remoteKeys{f.client()})
	if err != nil && f.APIKey == "" {
		return fmt.Errorf("%w\nWith SLUICE_DATABASE_URL set, this command needs neither a running Sluice nor a key", err)
	}
	return err
}

type remoteKeys struct{ client.Client }

func (r remoteKeys) Create(ctx context.Context, request apikey.Request) (made apikey.Issued, err error) {
	err = r.Call(ctx, http.MethodPost, "/keys", request, &made)
	return made, err
}

func (r remoteKeys) List(ctx context.Context) ([]apikey.Key, error) {
	var page api.Page[apikey.Key]
	err := r.Call(ctx, http.MethodGet, "/keys", nil, &page)
	return page.Items, err
}

func (r remoteKeys) Revoke(ctx context.Context, nameOrID string) (key apikey.Key, err error) {
	err = r.Call(ctx, http.MethodDelete, "/keys/"+url.PathEscape(nameOrID), nil, &key)
	return key, err
}

type keysCreateCommand struct {
	Role apikey.Role `required:"" enum:"ingest,analyst,admin" help:"What it may do: ingest, analyst or admin." placeholder:"ROLE"`
	Name string      `help:"Who or what holds it, for the audit trail." placeholder:"NAME"`
	keyFlags
}

func (c *keysCreateCommand) Run(ctx context.Context, parsed *kong.Context) error {
	return c.connect(ctx, parsed, func(ctx context.Context, k keyStore) error {
		made, err := k.Create(ctx, apikey.Request{Role: c.Role, Name: c.Name})
		if err != nil {
			return err
		}
		return c.print(made, func(w io.Writer) error {
			if isTerminal(os.Stderr) {
				_ = printLine(os.Stderr, "Made the %s key %s. Keep it now: it is not shown again.", made.Role, made.Name)
			}
			return printLine(w, "%s", made.Secret)
		})
	})
}

type keysListCommand struct{ keyFlags }

func (c *keysListCommand) Run(ctx context.Context, parsed *kong.Context) error {
	return c.connect(ctx, parsed, func(ctx context.Context, k keyStore) error {
		all, err := k.List(ctx)
		if err != nil {
			return err
		}
		return c.print(api.Page[apikey.Key]{Items: all}, func(w io.Writer) error {
			if len(all) == 0 {
				return printLine(w, "There are no keys. Make one with: sluice keys create --role admin")
			}
			rows := [][]any{{"ID", "NAME", "ROLE", "CREATED", "REVOKED"}}
			for _, key := range all {
				var revoked any = "-"
				if key.RevokedAt != nil {
					revoked = *key.RevokedAt
				}
				rows = append(rows, []any{key.ID, key.Name, key.Role, key.CreatedAt, revoked})
			}
			return columns(w, rows...)
		})
	})
}

type keysRevokeCommand struct {
	Key string `arg:"" help:"Its name, its id, or the key itself."`
	keyFlags
}

func (c *keysRevokeCommand) Run(ctx context.Context, parsed *kong.Context) error {
	if id, ok := apikey.IDOf(c.Key); ok {
		c.Key = id // the secret stays out of URLs
	}
	return c.connect(ctx, parsed, func(ctx context.Context, k keyStore) error {
		key, err := k.Revoke(ctx, c.Key)
		if err != nil {
			return err
		}
		return c.print(key, func(w io.Writer) error { return printLine(w, "The %s key %s is revoked.", key.Role, key.Name) })
	})
}
