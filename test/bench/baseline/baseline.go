// Package baseline is what a team would write without Sluice. For each order
// it looks for a duplicate in Redis, inserts a row, marks it and logs a line.
// It scores nothing and publishes nothing.
package baseline

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver
	"github.com/jmoiron/sqlx"
	"github.com/redis/go-redis/v9"
)

// Config says where the servers and the orders are, and where the endpoint listens.
type Config struct {
	Brokers     []string
	DatabaseURL string
	RedisURL    string
	Topic       string
	Group       string
	Listen      string `env:"SLUICE_LISTEN"`
}

type order struct {
	ID        string      `json:"id"`
	Customer  string      `json:"customer"`
	Product   string      `json:"product"`
	Quantity  int         `json:"quantity"`
	Price     json.Number `json:"price"`
	CreatedAt time.Time   `json:"created_at"`
}

type store struct {
	db    *sqlx.DB
	redis *redis.Client
	log   *slog.Logger
}

func open(ctx context.Context, cfg Config) (*store, error) {
	db, err := sqlx.Open("pgx", cfg.DatabaseURL)
	if err != nil {
		return nil, err
	}
	db.SetMaxIdleConns(16) // the default of 2 would reconnect all the time
	opts, err := redis.ParseURL(cfg.RedisURL)
	if err != nil {
		return nil, err
	}
	_, err = db.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS orders (
		id text PRIMARY KEY, customer text NOT NULL, product text NOT NULL, quantity integer NOT NULL,
		price numeric NOT NULL, status text NOT NULL, created_at timestamptz NOT NULL)`)
	return &store{db, redis.NewClient(opts), slog.New(slog.NewJSONHandler(os.Stderr, nil))}, err
}

func (s *store) handle(ctx context.Context, payload []byte) error {
	var o order
	if err := json.Unmarshal(payload, &o); err != nil {
		return err
	}
	key := "processed:" + o.ID
	if err := s.redis.Get(ctx, key).Err(); !errors.Is(err, redis.Nil) {
		return err // nil for a duplicate
	}
	_, err := s.db.ExecContext(ctx, `INSERT INTO orders VALUES ($1, $2, $3, $4, $5, 'confirmed', $6) ON CONFLICT DO NOTHING`,
		o.ID, o.Customer, o.Product, o.Quantity, o.Price.String(), o.CreatedAt)
	if err != nil {
		return err
	}
	if err := s.redis.Set(ctx, key, 1, 24*time.Hour).Err(); err != nil {
		return err
	}
	s.log.Info("order stored", "id", o.ID)
	return nil
}
