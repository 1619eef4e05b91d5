package connect

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"sluice/app/internal/config"
)

func init() {
	logging.Disable() // go-redis would print to standard error what it also returns
}

const (
	redisProtocol = 2 // with 3, each reply is first checked for pushes that Sluice never asks for
	redisRetries  = 1 // the retry middleware does the waiting
	// go-redis drops a connection to a demoted primary only if the first command of a
	// pipeline is refused. Any other would stay for ever, where the name no longer points.
	redisConnLifetime = 10 * time.Second
)

// The library's own message quotes the URL, which may hold a password.
var errRedisURL = errors.New("SLUICE_REDIS_URL must look like redis://:password@host:6379/0, or for Sentinel like " +
	"redis://host:26379/0?master_name=NAME&password=PASSWORD, with special characters percent-encoded")

func openRedis(address, authority string) (*redis.Client, error) {
	parsed, err := url.Parse(address)
	if err != nil || config.HasStrayAt(address) {
		return nil, errRedisURL
	}
	if parsed.Query().Get("master_name") != "" {
		return openSentinel(address, authority)
	}
	opts, err := redis.ParseURL(address)
	if err != nil {
		return nil, errRedisURL
	}
	if err := setRedisAuthority(opts.TLSConfig, authority); err != nil {
		return nil, err
	}
	opts.ContextTimeoutEnabled = true
	opts.Protocol = redisProtocol
	opts.MaxRetries, opts.DialerRetries = redisRetries, redisRetries
	opts.ConnMaxLifetime = cmp.Or(opts.ConnMaxLifetime, redisConnLifetime)
	opts.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return redis.NewClient(opts), nil
}

func openSentinel(address, authority string) (*redis.Client, error) {
	opts, err := redis.ParseFailoverURL(address)
	if err != nil {
		return nil, errRedisURL
	}
	if err := setRedisAuthority(opts.TLSConfig, authority); err != nil {
		return nil, err
	}
	if opts.TLSConfig != nil {
		opts.TLSConfig.ServerName = "" // each server's own, and not the first sentinel's
	}
	opts.ContextTimeoutEnabled = true
	opts.Protocol = redisProtocol
	opts.MaxRetries, opts.DialerRetries = redisRetries, redisRetries
	opts.ConnMaxLifetime = cmp.Or(opts.ConnMaxLifetime, redisConnLifetime)
	return redis.NewFailoverClient(opts), nil
}

func setRedisAuthority(tlsConfig *tls.Config, authority string) (err error) {
	if authority == "" {
		return nil
	}
	if tlsConfig == nil {
		return errors.New("SLUICE_REDIS_CA is set, so SLUICE_REDIS_URL must start with rediss://")
	}
	tlsConfig.RootCAs, err = readAuthority(authority)
	if err != nil {
		return fmt.Errorf("SLUICE_REDIS_CA: %w", err)
	}
	return nil
}

// probeRedis fails unless the server takes writes. As the key never exists, nothing is stored.
func (c Clients) probeRedis(ctx context.Context) error {
	return c.Redis.SetXX(ctx, "sluice:probe", "", 0).Err()
}
