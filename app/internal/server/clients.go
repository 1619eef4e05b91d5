package server

import (
	"github.com/jmoiron/sqlx"
	"github.com/redis/go-redis/v9"

	"sluice/app/internal/kafka"
)

// clients reach the servers. Making them connects to nothing.
type clients struct {
	kafka kafka.Config
	admin *kafka.Admin
	db    *sqlx.DB
	redis *redis.Client
}

func newClients(s Servers) (c clients, err error) {
	c.kafka, err = s.Kafka.Config()
	if err != nil {
		return c, err
	}
	c.db, err = openDatabase(s.DatabaseURL)
	if err != nil {
		return c, err
	}
	c.redis, err = openRedis(s.RedisURL, s.RedisCA)
	if err != nil {
		return c, err
	}
	c.admin, err = kafka.NewAdmin(c.kafka)
	return c, err
}

func (c clients) close() {
	c.admin.Close()
	_, _ = c.redis.Close(), c.db.Close() // nothing is left to write
}
