package baseline

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Posted is an order as a checkout sends it.
type Posted struct {
	Customer string      `json:"customer"`
	Product  string      `json:"product"`
	Quantity int64       `json:"quantity"`
	Price    json.Number `json:"price"`
	Currency string      `json:"currency"`
	Merchant string      `json:"merchant"`
	Card     string      `json:"card"`
	Email    string      `json:"email"`
	IP       string      `json:"ip"`
	Device   string      `json:"device"`
	Country  string      `json:"country"`
}

type placed struct {
	Posted
	ID        string    `json:"id"`
	CreatedAt time.Time `json:"created_at"`
	Status    string    `json:"status"`
}

// Endpoint is a bare POST /orders: no key and no validation. It answers once Kafka has the order.
func Endpoint(ctx context.Context, cfg Config) error {
	// Idempotence and acknowledgement by all replicas are franz-go's defaults.
	// Its linger and its compression would only slow requests that wait.
	client, err := kgo.NewClient(kgo.SeedBrokers(cfg.Brokers...), kgo.DefaultProduceTopic(cfg.Topic),
		kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		return err
	}
	defer client.Close()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /ready", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("POST /orders", func(w http.ResponseWriter, req *http.Request) {
		o := placed{ID: uuid.Must(uuid.NewV7()).String(), CreatedAt: time.Now().UTC(), Status: "placed"}
		if err := json.NewDecoder(req.Body).Decode(&o.Posted); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		data, _ := json.Marshal(o) // it was just decoded
		if err := client.ProduceSync(ctx, kgo.KeySliceRecord([]byte(o.Customer), data)).FirstErr(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusCreated)
		_, _ = w.Write(data) // the caller has gone
	})
	return http.ListenAndServe(cfg.Listen, mux)
}
