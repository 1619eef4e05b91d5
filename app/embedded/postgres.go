package embedded

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/jackc/pgx/v5"

	"sluice/app/embedded/child"
)

// databaseName is also the name of the superuser.
const databaseName = "sluice"

// PostgresConfig configures StartPostgres.
type PostgresConfig struct {
	// Dir must have no other user.
	Dir string
	// Port 0 picks a free one.
	Port int
	// Parameters are server settings, and override the defaults.
	Parameters map[string]string
	// Files are written into the cluster's folder, by name, and belong to the
	// user that the server runs as: it accepts a TLS key no other way.
	Files map[string][]byte
	// InstalledOnly fails rather than download PostgreSQL.
	InstalledOnly bool
	Log           *slog.Logger
}

// Postgres is a running PostgreSQL server.
type Postgres struct {
	URL, Kind string
	Port      int
	server
}

func postgresParameters(port int) map[string]string {
	return map[string]string{
		"listen_addresses": "127.0.0.1",
		"port":             strconv.Itoa(port),
		// A socket's path is limited to about 100 bytes, and a folder's is not.
		"unix_socket_directories": "",
		"fsync":                   "on",
		"synchronous_commit":      "on",
		"max_connections":         "200",
		// Under steady inserts, keep the indexes in memory and checkpoint
		// seldom: each checkpoint makes every touched page be logged whole.
		"shared_buffers":     "256MB",
		"max_wal_size":       "2GB",
		"checkpoint_timeout": "15min",
		"timezone":           "UTC",
	}
}

// StartPostgres starts an installed PostgreSQL, else one that it downloads.
// The first start makes the cluster; later ones use that major version.
func StartPostgres(ctx context.Context, cfg PostgresConfig) (*Postgres, error) {
	dir, password, err := folderWithPassword(cfg.Dir)
	if err != nil {
		return nil, err
	}
	cfg.Dir = dir
	c, err := openCluster(filepath.Join(dir, "cluster"))
	if err != nil {
		return nil, fmt.Errorf("open PostgreSQL's folder: %w", err)
	}
	defer c.close()

	programs, err := c.findPrograms(ctx, cfg)
	if err != nil {
		return nil, err
	}
	if c.major == 0 {
		if err := c.initialize(ctx, programs, password); err != nil {
			return nil, fmt.Errorf("make the PostgreSQL cluster: %w", err)
		}
	}
	for name, content := range cfg.Files {
		if err := c.writeFile(filepath.Join(dataFolder, name), content); err != nil {
			return nil, err
		}
	}
	return onPort(cfg.Port, func(port int) (*Postgres, error) {
		process, err := child.Start(ctx, c.serverSpec(cfg, programs, port))
		if err != nil {
			return nil, err
		}
		err = process.Await(ctx, func(ctx context.Context) error {
			conn, err := pgx.Connect(ctx, postgresURL(port, password, "postgres"))
			if err != nil {
				return err
			}
			return conn.Close(ctx)
		})
		if err != nil {
			return nil, err
		}
		if err := ensureDatabase(ctx, postgresURL(port, password, "postgres")); err != nil {
			return nil, errors.Join(fmt.Errorf("make the database: %w", err), process.Stop())
		}
		return &Postgres{URL: postgresURL(port, password, databaseName), Kind: programs.kind(), Port: port, server: process}, nil
	})
}

func (c *cluster) serverSpec(cfg PostgresConfig, programs postgresPrograms, port int) child.Spec {
	parameters := postgresParameters(port)
	maps.Copy(parameters, cfg.Parameters)
	args := []string{"-D", c.serverPath(dataFolder)}
	for name, value := range parameters {
		args = append(args, "-c", name+"="+value)
	}
	return child.Spec{
		Dir: cfg.Dir, Name: "postgres", As: c.account, Log: cfg.Log,
		Cmd: c.command(context.Background(), programs.path("postgres"), args...),
		// SIGQUIT is PostgreSQL's own crash: no checkpoint, and recovery at the
		// next start. Unlike SIGKILL it takes the backends and shared memory along.
		StopSignal: syscall.SIGINT, CrashSignal: syscall.SIGQUIT,
		Prepare: c.clearStaleLock,
	}
}

func postgresURL(port int, password, database string) string {
	address := url.URL{
		Scheme: "postgres", User: url.UserPassword(databaseName, password),
		Host: child.Loopback(port), Path: database, RawQuery: "sslmode=disable",
	}
	return address.String()
}

func ensureDatabase(ctx context.Context, adminURL string) error {
	conn, err := pgx.Connect(ctx, adminURL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	var exists bool
	err = conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_database WHERE datname = $1)", databaseName).Scan(&exists)
	if err == nil && !exists {
		_, err = conn.Exec(ctx, "CREATE DATABASE "+databaseName)
	}
	return err
}
