// Package connect makes the clients of Kafka, PostgreSQL and Redis, waits for
// the servers, probes them, and names the setting at fault in their errors.
package connect

import (
	"github.com/jmoiron/sqlx"
	"github.com/redis/go-redis/v9"

	"sluice/app/internal/config"
	"sluice/app/internal/kafka"
)

// Clients reach the servers. Each connects on its first use.
type Clients struct {
	Kafka kafka.Config
	Admin *kafka.Admin
	DB    *sqlx.DB
	Redis *redis.Client
}

// NewClients checks the servers' settings, and needs no server to be up.
func NewClients(s config.Servers) (c Clients, err error) {
	c.Kafka, err = KafkaConfig(s.Kafka)
	if err != nil {
		return c, err
	}
	c.DB, err = OpenPostgres(s.DatabaseURL)
	if err != nil {
		return c, err
	}
	c.Redis, err = openRedis(s.RedisURL, s.RedisCA)
	if err != nil {
		return c, err
	}
	c.Admin, err = kafka.NewAdmin(c.Kafka)
	return c, err
}

// Close closes all connections.
func (c Clients) Close() {
	c.Admin.Close()
	_, _ = c.Redis.Close(), c.DB.Close() // nothing is left to write
}
