//go:build unix

package main

import (
	"context"
	"net/http"

	"golang.org/x/sync/errgroup"

	"sluice/app/api"
	sluice "sluice/app/client"
	"sluice/handlers/notify"
)

// setUpPartners adds the webhook endpoint and, if wallets pay, the customers' wallets.
func (c *campaign) setUpPartners(ctx context.Context, s *system) error {
	admin := sluice.Client{URL: s.nodes[apiOnly].process.URL, APIKey: s.adminKey}
	var endpoint notify.Endpoint
	if err := admin.Call(ctx, http.MethodPost, "/webhooks", api.NewEndpoint{URL: s.outside.URL + "/hooks"}, &endpoint); err != nil {
		return err
	}
	if err := s.partners.SetSecret(endpoint.Secret); err != nil || c.Provider != "wallet" {
		return err
	}
	var funding errgroup.Group
	funding.SetLimit(16)
	fund := func(id string) {
		funding.Go(func() error {
			if err := admin.Call(ctx, http.MethodPost, "/wallets", api.NewWallet{ID: id, Currency: "USD"}, &struct{}{}); err != nil {
				return err
			}
			return admin.Call(ctx, http.MethodPost, "/wallets/"+id+"/deposits", api.DepositRequest{Amount: "1000000000"}, &struct{}{})
		})
	}
	for n := range customerCount + conflictCustomers {
		fund(customer(n))
	}
	for n := range addressCount {
		fund(prober(n))
	}
	return funding.Wait()
}
