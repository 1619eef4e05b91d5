// Package demo sends a made-up shop's data to a running Sluice: history, labels, bad records and live orders.
package demo

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"sluice/app/api"
	"sluice/app/client"
	"sluice/app/internal/kafka"
	"sluice/app/simulator"
	"sluice/handlers/order"
)

// Config says which Sluice to send to. It must be a new one, with no real data.
type Config struct {
	Client client.Client
	// Kafka and OrdersTopic are for the bad records, which the API would refuse.
	Kafka       kafka.Config
	OrdersTopic string
	Log         *slog.Logger
}

type shop struct {
	Config
	generator *simulator.Generator
	random    *rand.Rand
}

// Run sends the shop's history, and then live orders until ctx ends.
func Run(ctx context.Context, cfg Config) error {
	s := &shop{
		Config:    cfg,
		generator: simulator.NewGenerator(simulator.Config{Seed: 1, Run: "demo", Shoppers: 1200, Currency: "USD"}),
		random:    rand.New(rand.NewPCG(1, 2)),
	}
	for _, step := range []func(context.Context) error{s.sendHistory, s.fillReviewQueue, s.openWallets, s.sendBadRecords, s.sendLiveOrders} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// sale is an order with its verdict.
type sale struct {
	simulator.Sample
	verdict order.Status
}

func (s sale) fraud() bool { return s.Kind != simulator.Ordinary }

// place sends orders, and returns those that got a verdict within the wait.
func (s *shop) place(ctx context.Context, samples []simulator.Sample) (sales []sale, err error) {
	for batch := range slices.Chunk(samples, 1000) {
		lines := make([][]byte, len(batch))
		for i := range batch {
			lines[i] = batch[i].JSON()
		}
		reply, err := s.Client.PostBatch(ctx, lines, client.Batch{Wait: 30 * time.Second})
		if err != nil {
			return nil, err
		}
		for i, result := range reply.Results {
			if result.Error != nil {
				return nil, fmt.Errorf("order %s was refused: %w", batch[i].Order.ID, result.Error)
			}
			var scored struct {
				Verdict order.Status `json:"verdict"`
			}
			if json.Unmarshal(result.Order, &scored) == nil && scored.Verdict != "" {
				sales = append(sales, sale{batch[i], scored.Verdict})
			}
		}
	}
	return sales, nil
}

// reportOutcome posts a payment processor's result for a confirmed live order.
func (s *shop) reportOutcome(ctx context.Context, sold sale) error {
	if sold.verdict != order.Confirmed || sold.Order.History {
		return nil
	}
	outcome := api.OutcomeRequest{Result: order.Authorized, Reference: "ch_" + sold.Order.ID}
	switch roll := s.random.IntN(100); {
	case sold.Kind == simulator.CardTesting && roll < 70:
		outcome.Result, outcome.Code = order.Refused, "stolen_card"
	case roll < 4:
		outcome.Result, outcome.Code = order.Refused, "insufficient_funds"
	}
	return s.post(ctx, "/orders/"+sold.Order.ID+"/outcome", outcome)
}

func (s *shop) post(ctx context.Context, path string, body any) error {
	return s.Client.Call(ctx, http.MethodPost, path, body, &struct{}{})
}

func oldestFirst(a, b simulator.Sample) int {
	return cmp.Or(a.Order.CreatedAt.Compare(b.Order.CreatedAt), cmp.Compare(a.Order.ID, b.Order.ID))
}
