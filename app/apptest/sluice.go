package apptest

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/app"
	"sluice/app/api"
	"sluice/app/client"
	"sluice/app/embedded"
	"sluice/app/internal/server"
	"sluice/handlers/deadletter"
	"sluice/handlers/order"
)

// timeout only keeps a broken test from hanging.
const timeout = time.Minute

// Sluice is an App that runs for the length of one test. Its methods fail the test on an error.
type Sluice struct {
	*app.App
	URL string

	t       testing.TB
	brokers kgo.Opt
}

// Start runs an App with the setups, and with the given rules or else the built-in ones.
func Start(t testing.TB, rules string, setups ...app.Setup) *Sluice {
	t.Helper()
	s, dir := &Sluice{t: t}, t.TempDir()
	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	stack, err := embedded.Start(t.Context(), embedded.Config{Dir: filepath.Join(dir, "data"), Log: log})
	s.must(err)
	t.Cleanup(func() { s.must(stack.Close()) })

	cfg := app.Config{Dev: true, Log: log, Options: app.Options{Listen: "127.0.0.1:0"}, Servers: app.Servers{
		Kafka: app.KafkaServers{Brokers: stack.KafkaBrokers}, DatabaseURL: stack.DatabaseURL, RedisURL: stack.RedisURL, CardKey: stack.CardKey,
	}}
	if rules != "" {
		cfg.Rules = filepath.Join(dir, "rules.yaml")
		s.must(os.WriteFile(cfg.Rules, []byte(rules), 0o600))
	}
	s.App, err = app.New(cfg, setups...)
	s.must(err)
	s.URL, s.brokers = "http://"+s.Addr().String(), kgo.SeedBrokers(stack.KafkaBrokers...)

	stopped := make(chan error, 1)
	go func() { stopped <- s.Run(t.Context()) }()
	select {
	case err := <-stopped:
		t.Fatalf("Sluice did not start: %v", err)
	case <-s.Ready():
	}
	t.Cleanup(func() { s.must(<-stopped) })
	return s
}

func (s *Sluice) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// Place sends an order, given as one line of JSON, and returns it with its verdict.
func (s *Sluice) Place(orderJSON string) (scored order.Scored) {
	s.t.Helper()
	reply, err := client.Client{URL: s.URL}.PostBatch(s.t.Context(), [][]byte{[]byte(orderJSON)}, client.Batch{Wait: timeout})
	s.must(err)
	if result := reply.Results[0]; result.Status != http.StatusCreated {
		s.t.Fatalf("the order has no verdict: status %d, error %v", result.Status, result.Error)
	}
	s.must(json.Unmarshal(reply.Results[0].Order, &scored))
	return scored
}

// Publish writes a record.
func (s *Sluice) Publish(topic, key, value string) {
	s.t.Helper()
	producer, err := kgo.NewClient(s.brokers, kgo.DefaultProduceTopic(topic))
	s.must(err)
	defer producer.Close()
	s.must(producer.ProduceSync(s.t.Context(), kgo.KeyStringRecord(key, value)).FirstErr())
}

// Read waits until a topic holds at least n records, and returns them.
func (s *Sluice) Read(topic string, n int) (all []Message) {
	s.t.Helper()
	consumer, err := kgo.NewClient(s.brokers, kgo.ConsumeTopics(topic))
	s.must(err)
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(s.t.Context(), timeout)
	defer cancel()
	for len(all) < n {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			s.t.Fatalf("read %d of %d records from %s: %v", len(all), n, topic, err)
		}
		for r := range fetches.RecordsAll() {
			all = append(all, Message{topic, string(r.Key), string(r.Value)})
		}
	}
	return all
}

// DeadLetters waits until at least n are open, and returns them, newest first.
func (s *Sluice) DeadLetters(n int) []deadletter.Letter {
	s.t.Helper()
	for deadline := time.Now().Add(timeout); ; time.Sleep(25 * time.Millisecond) {
		var page api.Page[deadletter.Letter]
		s.must(client.Client{URL: s.URL}.Call(s.t.Context(), http.MethodGet, "/dead-letters?limit=1000", nil, &page))
		if len(page.Items) >= n {
			return page.Items
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("there are %d dead letters, not %d", len(page.Items), n)
		}
	}
}

// Routes lists what an App serves over HTTP, with the role that each route needs. Until the App is ready, that is only the probes.
func Routes(a *app.App) []api.Route { return (*server.Server)(a).Routes() }
