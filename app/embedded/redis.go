package embedded

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os/exec"
	"strings"
	"syscall"

	"github.com/redis/go-redis/v9"

	"sluice/app/embedded/child"
)

// RedisConfig configures StartRedis.
type RedisConfig struct {
	// Dir must have no other user.
	Dir string
	// Port 0 picks a free one.
	Port int
	// Args are added to redis-server's command line, and override the defaults.
	Args []string
	// InstalledOnly fails rather than fall back to miniredis. Args imply it.
	InstalledOnly bool
	Log           *slog.Logger
}

// Redis is a running Redis, Valkey or miniredis. It starts empty.
type Redis struct {
	URL, Kind string
	Port      int
	server
}

// server is a child process or an in-process substitute.
type server interface {
	Stop() error
	Kill() error
	PID() int
}

// Nothing is saved, since PostgreSQL is the truth, and nothing is evicted,
// since a window with entries missing gives wrong verdicts.
const redisSettings = `bind 127.0.0.1
port %d
requirepass %q
save ""
appendonly no
maxmemory-policy noeviction
lazyfree-lazy-expire yes
`

// StartRedis starts an installed redis-server or valkey-server, else miniredis.
func StartRedis(ctx context.Context, cfg RedisConfig) (*Redis, error) {
	program := findRedis()
	if program == "" && (cfg.InstalledOnly || len(cfg.Args) > 0) {
		return nil, errors.New("neither redis-server nor valkey-server is on PATH")
	}
	dir, password, err := folderWithPassword(cfg.Dir)
	if err != nil {
		return nil, err
	}
	cfg.Dir = dir
	return onPort(cfg.Port, func(port int) (r *Redis, err error) {
		address := url.URL{Scheme: "redis", User: url.UserPassword("default", password), Host: child.Loopback(port)}
		r = &Redis{URL: address.String(), Port: port}
		if program == "" {
			r.Kind = "miniredis, a built-in stand-in (install Redis for speed)"
			r.server, err = startMiniredis(address.Host, password)
		} else {
			err = r.runInstalled(ctx, cfg, program, password)
		}
		if err != nil {
			return nil, err
		}
		return r, nil
	})
}

func findRedis() string {
	for _, name := range []string{"redis-server", "valkey-server"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

func (r *Redis) runInstalled(ctx context.Context, cfg RedisConfig, program, password string) error {
	// Settings go in on standard input, as any user can read a command line.
	cmd := exec.Command(program, append([]string{"-"}, cfg.Args...)...)
	cmd.Stdin = strings.NewReader(fmt.Sprintf(redisSettings, r.Port, password))
	cmd.Dir = cfg.Dir
	process, err := child.Start(ctx, child.Spec{
		Dir: cfg.Dir, Name: "redis", Cmd: cmd, Log: cfg.Log,
		StopSignal: syscall.SIGTERM, CrashSignal: syscall.SIGKILL,
	})
	if err != nil {
		return err
	}
	r.server = process
	return process.Await(ctx, func(ctx context.Context) (err error) {
		r.Kind, err = describeRedis(ctx, child.Loopback(r.Port), password)
		return err
	})
}

func describeRedis(ctx context.Context, addr, password string) (string, error) {
	// go-redis logs and backs off when a dial fails, so check the port first.
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return "", err
	}
	conn.Close()

	client := redis.NewClient(&redis.Options{Addr: addr, Password: password, MaxRetries: -1, ContextTimeoutEnabled: true})
	defer client.Close()
	info := client.InfoMap(ctx, "server")
	if err := info.Err(); err != nil {
		return "", err
	}
	if version := info.Item("Server", "valkey_version"); version != "" {
		return "Valkey " + version + ", installed", nil
	}
	return "Redis " + info.Item("Server", "redis_version") + ", installed", nil
}
