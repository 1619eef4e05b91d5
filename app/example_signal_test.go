package app_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"sluice/app"
	"sluice/app/embedded"
)

// The rules in testdata/guest.yaml send a guest's order above 100 to review:
//
//	features:
//	  guest: {signal: guest}
//	rules:
//	  - {name: large-guest, when: guest and amount > 100, action: review, reason: A large order from a guest}
func ExampleRegisterSignal() {
	isGuest := func(_ context.Context, o *app.Order) (bool, error) {
		return strings.HasPrefix(o.Customer, "guest-"), nil
	}
	url, stop := startSluice("testdata/guest.yaml", func(a *app.App) {
		app.RegisterSignal(a, app.Signal[bool]{Name: "guest", Deadline: 5 * time.Second, Read: isGuest})
	})
	defer stop()

	fmt.Println(placeOrder(url, `{"customer":"alice","price":500}`))
	fmt.Println(placeOrder(url, `{"customer":"guest-17","price":500}`))
	// Output:
	// confirmed []
	// review [{A large order from a guest}]
}

// startSluice runs an App on the servers of sluice dev. A test would call apptest.Start.
func startSluice(rules string, setup app.Setup) (url string, stop func()) {
	dir, err := os.MkdirTemp("", "sluice-example")
	check(err)
	servers, err := embedded.Start(context.Background(), embedded.Config{Dir: dir})
	check(err)
	a, err := app.New(app.Config{
		Dev:     true,
		Log:     slog.New(slog.DiscardHandler),
		Options: app.Options{Listen: "127.0.0.1:0", Rules: rules},
		Servers: app.Servers{
			Kafka:       app.KafkaServers{Brokers: servers.KafkaBrokers},
			DatabaseURL: servers.DatabaseURL,
			RedisURL:    servers.RedisURL,
		},
	}, setup)
	check(err)

	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- a.Run(ctx) }()
	select {
	case <-a.Ready():
	case err := <-stopped:
		log.Fatal(err)
	}
	return "http://" + a.Addr().String(), func() {
		cancel()
		check(<-stopped)
		check(servers.Close())
		check(os.RemoveAll(dir))
	}
}

type reason struct {
	Reason string `json:"reason"`
}

// placeOrder posts an order, and waits for its verdict.
func placeOrder(url, order string) (verdict string, reasons []reason) {
	req, err := http.NewRequest(http.MethodPost, url+"/orders", strings.NewReader(order))
	check(err)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Prefer", "wait=30")
	resp, err := http.DefaultClient.Do(req)
	check(err)
	defer resp.Body.Close()
	var reply struct {
		Verdict string   `json:"verdict"`
		Reasons []reason `json:"reasons"`
	}
	check(json.UnmarshalRead(resp.Body, &reply))
	return reply.Verdict, reply.Reasons
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
