package demo

import (
	"context"
	"errors"

	"sluice/app/api"
	"sluice/app/internal/kafka"
	"sluice/middleware/consumer"
)

func (s *shop) openWallets(ctx context.Context) error {
	return errors.Join(
		s.post(ctx, "/wallets", api.NewWallet{ID: "demo-shop", Currency: "USD"}),
		s.post(ctx, "/wallets", api.NewWallet{ID: "demo-shopper", Currency: "USD"}),
		s.post(ctx, "/wallets/demo-shopper/deposits", api.DepositRequest{Amount: "250"}),
		s.post(ctx, "/wallets/transfer", api.TransferRequest{From: "demo-shopper", To: "demo-shop", Amount: "89.99"}),
	)
}

// badRecords are what a careless producer might write. An edit repairs each.
var badRecords = []string{
	`{"id":"demo-comma-1","customer":"cus_demo_a","product":"Desk Lamp","price":"24,90"}`,
	`{"id":"demo-comma-2","customer":"cus_demo_b","product":"Backpack","price":"59,00"}`,
	`{"id":"demo-comma-3","customer":"cus_demo_c","product":"Board Game","price":"35,50"}`,
	`{"id":"demo-nameless","product":"Headphones","price":129.00}`,
	`{"id":"demo-currency","customer":"cus_demo_d","product":"Rain Jacket","price":80,"currency":"EURO"}`,
	`{"id":"demo-cut-short","customer":"cus_demo_e","product":"Coffee Grin`,
}

func (s *shop) sendBadRecords(ctx context.Context) error {
	publisher, err := kafka.NewPublisher(s.Kafka)
	if err != nil {
		return err
	}
	defer publisher.Close()
	for _, record := range badRecords {
		if err := publisher.Publish(s.OrdersTopic, consumer.NewMessage(ctx, "careless-producer", []byte(record))); err != nil {
			return err
		}
	}
	return nil
}
