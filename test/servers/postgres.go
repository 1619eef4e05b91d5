package servers

import (
	"context"
	"crypto/rand"
	"net/url"
	"strings"

	"github.com/jackc/pgx/v5"

	"sluice/app/embedded"
)

// PostgresOptions configures StartPostgres.
type PostgresOptions struct {
	// Real insists on an installed server, whatever the environment says.
	Real bool
	// Parameters override the settings of `sluice dev`.
	Parameters map[string]string
	// Files go into the cluster's folder: server.crt and server.key, say.
	Files map[string][]byte
}

// PostgresServer is a private PostgreSQL, with fsync on.
type PostgresServer struct {
	control
	url string
}

// StartPostgres starts a server that keeps its data in dir.
func StartPostgres(dir string, options PostgresOptions) (*PostgresServer, error) {
	cfg := embedded.PostgresConfig{
		Dir: dir, Parameters: options.Parameters, Files: options.Files, InstalledOnly: options.Real || Real(),
	}
	first, err := embedded.StartPostgres(context.Background(), cfg)
	if err != nil {
		return nil, err
	}
	cfg.Port = first.Port
	again := func() (instance, error) { return embedded.StartPostgres(context.Background(), cfg) }
	return &PostgresServer{control: control{launch: again, running: first}, url: first.URL}, nil
}

// URL names a database that was empty at the first start, as its superuser.
func (s *PostgresServer) URL() string { return s.url }

// NewDatabase makes another empty database on the server.
func (s *PostgresServer) NewDatabase(ctx context.Context) (databaseURL string, drop func() error, err error) {
	address, err := url.Parse(s.url)
	if err != nil {
		return "", nil, err
	}
	name := "test_" + strings.ToLower(rand.Text())
	if err := s.exec(ctx, "CREATE DATABASE "+name); err != nil {
		return "", nil, err
	}
	address.Path = name
	drop = func() error { return s.exec(context.WithoutCancel(ctx), "DROP DATABASE "+name+" WITH (FORCE)") }
	return address.String(), drop, nil
}

func (s *PostgresServer) exec(ctx context.Context, statement string) error {
	conn, err := pgx.Connect(ctx, s.url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}
