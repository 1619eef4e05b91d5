package audit

import (
	"context"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
)

// Servers says where the evidence is.
type Servers struct {
	Brokers                  []string
	DatabaseURL, API, APIKey string
}

// Evidence is what the servers hold after a campaign.
type Evidence struct {
	Rows    []*Row
	Events  []Event
	Letters []Letter
	Labels  []Label
	Entries []Entry
	Stats   Stats
	// Charges are the wallets' debits, and those that Partners recorded.
	Charges  []Charge
	Webhooks []Webhook
}

// Row is a row of the orders table.
type Row struct {
	ID, Product, Customer, IP string
	Price                     int64
	// Generation rises with each rebuild of the windows.
	Generation int64
	Verdict
}

// Letter is a record of the orders topic.
type Letter struct {
	Partition int32
	Offset    int64
	Payload   []byte
}

// Stats is the reply to GET /stats.
type Stats struct {
	Orders      int            `json:"orders"`
	ByStatus    map[string]int `json:"by_status"`
	DeadLetters int            `json:"dead_letters"`
}

// Gather reads the evidence from a system that has settled.
func (s Servers) Gather(ctx context.Context) (e Evidence, err error) {
	if err := s.readTables(ctx, &e); err != nil {
		return e, fmt.Errorf("read PostgreSQL: %w", err)
	}
	e.Events, err = s.readEvents(ctx)
	if err != nil {
		return e, fmt.Errorf("read %s: %w", decidedTopic, err)
	}
	e.Stats, err = s.readStats(ctx)
	if err != nil {
		return e, fmt.Errorf("read /stats: %w", err)
	}
	return e, nil
}

func (s Servers) readTables(ctx context.Context, e *Evidence) error {
	db, err := pgx.Connect(ctx, s.DatabaseURL)
	if err != nil {
		return err
	}
	defer db.Close(ctx)
	e.Rows, err = query(ctx, db, pgx.RowToAddrOfStructByPos[Row], `
		SELECT id, coalesce(product, ''), customer, coalesce(ip, ''), price,
			(SELECT count(*) FROM auditor.rebuilds r WHERE r.epoch <= orders.epoch),
			verdict, score, reasons, features, scored_at
		FROM orders`)
	if err != nil {
		return err
	}
	e.Letters, err = query(ctx, db, pgx.RowToStructByPos[Letter], `SELECT partition, "offset", payload FROM dead_letters`)
	if err != nil {
		return err
	}
	e.Labels, err = query(ctx, db, pgx.RowToStructByPos[Label], `
		SELECT coalesce(order_id, ''), coalesce(reference, ''), fraud FROM labels ORDER BY known_at`)
	if err != nil {
		return err
	}
	e.Entries, err = query(ctx, db, pgx.RowToStructByPos[Entry], `SELECT list, field, value FROM list_entries WHERE list IS NOT NULL`)
	if err != nil {
		return err
	}
	e.Charges, err = query(ctx, db, pgx.RowToStructByPos[Charge], `
		SELECT order_id, (-e.amount)::text, false
		FROM payments.entries e JOIN payments.transfers t ON t.id = transfer_id WHERE wallet <> '' AND e.amount < 0`)
	return err
}

func query[T any](ctx context.Context, db *pgx.Conn, scan pgx.RowToFunc[T], sql string) ([]T, error) {
	rows, err := db.Query(ctx, sql)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, scan)
}

func (s Servers) readStats(ctx context.Context) (stats Stats, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.API+"/stats", nil)
	if err != nil {
		return stats, err
	}
	req.Header.Set("Authorization", "Bearer "+s.APIKey)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return stats, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return stats, fmt.Errorf("status %s", resp.Status)
	}
	err = json.UnmarshalRead(resp.Body, &stats)
	return stats, err
}
