// Package demo plays a made-up shop to a running Sluice: its past, its troubles and its traffic.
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

// Config says which Sluice to play to. It must be a new one, with no real data.
type Config struct {
	Client client.Client
	// Kafka and OrdersTopic are for the bad records, which the API would refuse.
	Kafka       kafka.Config
	OrdersTopic string
	Log         *slog.Logger
}

type shop struct {
	Config
	cast   *simulator.Generator
	random *rand.Rand
}

// Run fills Sluice with the shop's past, and then keeps orders coming until ctx ends.
func Run(ctx context.Context, cfg Config) error {
	s := &shop{
		Config: cfg,
		cast:   simulator.NewGenerator(simulator.Config{Seed: 1, Run: "demo", Shoppers: 1200, Currency: "USD"}),
		random: rand.New(rand.NewPCG(1, 2)),
	}
	for _, act := range []func(context.Context) error{s.tellPast, s.fillQueue, s.openWallets, s.sendBadRecords, s.trade} {
		if err := act(ctx); err != nil {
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

// place returns the orders that got a verdict in good time.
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

// answer plays the payment processor, for an order that went through.
func (s *shop) answer(ctx context.Context, sold sale) error {
	if sold.verdict != order.Confirmed || sold.Order.History {
		return nil
	}
	outcome := api.OutcomeRequest{Result: order.Authorized, Reference: "ch_" + sold.Order.ID}
	switch luck := s.random.IntN(100); {
	case sold.Kind == simulator.CardTesting && luck < 70:
		outcome.Result, outcome.Code = order.Refused, "stolen_card"
	case luck < 4:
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
