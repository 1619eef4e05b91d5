package servers

import (
	"context"

	"sluice/app/embedded"
)

// RedisOptions configures StartRedis.
type RedisOptions struct {
	// Real insists on an installed server, whatever the environment says.
	Real bool
	// Args are added to redis-server's command line, and imply Real. The plain
	// port must stay open: give TLS one of its own with --tls-port.
	Args []string
}

// RedisServer is a private Redis. It comes back empty, unless it was told to SAVE.
type RedisServer struct {
	control
	url string
}

// StartRedis starts a server that works in dir.
func StartRedis(dir string, options RedisOptions) (*RedisServer, error) {
	cfg := embedded.RedisConfig{Dir: dir, Args: options.Args, InstalledOnly: options.Real || Real()}
	first, err := embedded.StartRedis(context.Background(), cfg)
	if err != nil {
		return nil, err
	}
	cfg.Port = first.Port
	again := func() (instance, error) { return embedded.StartRedis(context.Background(), cfg) }
	return &RedisServer{control: control{launch: again, running: first}, url: first.URL}, nil
}

// URL includes the password.
func (s *RedisServer) URL() string { return s.url }
