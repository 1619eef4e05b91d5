//go:build unix

package main

import (
	"context"
	"errors"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/app/embedded/child"
	"sluice/test/campaign/audit"
	"sluice/test/rig"
	"sluice/test/servers"
)

// target is a part of the system. Each suffers one fault at a time.
type target string

const (
	apiOnly    target = "api"
	workerOnly target = "worker"
	both       target = "api+worker"
	joiner     target = "joiner"
	payer      target = "payments"
	notifier   target = "notifications"

	kafka    target = "kafka"
	postgres target = "postgres"
	redis    target = "redis"

	everything target = "everything"

	apiLink      target = "client-api"
	kafkaLink    target = "sluice-kafka"
	postgresLink target = "sluice-postgres"
	redisLink    target = "sluice-redis"
)

var roles = map[target]string{
	apiOnly: "api", workerOnly: "score,dead-letters", both: "api,score,dead-letters", joiner: "score,dead-letters,payments,notify",
	payer: "payments", notifier: "notify,audit",
}

// system is the servers, the Sluice processes, and the proxies between them.
type system struct {
	program  rig.Program
	kafka    *servers.KafkaCluster
	postgres *servers.PostgresServer
	redis    *servers.RedisServer
	nodes    map[target]*node
	links    map[target][]*proxy
	partners audit.Partners
	outside  *httptest.Server // where the partners are

	ingestKey, adminKey string
}

// start starts the system. Call close afterwards, even if it fails.
func (s *system) start(ctx context.Context, dir string, program rig.Program) error {
	s.nodes, s.links = map[target]*node{}, map[target][]*proxy{}
	settings, err := s.startServers(dir)
	if err != nil {
		return err
	}
	s.ingestKey, err = program.NewKey(s.postgres.URL(), "ingest")
	if err != nil {
		return err
	}
	s.adminKey, err = program.NewKey(s.postgres.URL(), "admin")
	if err != nil {
		return err
	}
	rules := filepath.Join(dir, "rules.yaml")
	if err := os.WriteFile(rules, []byte(audit.Rules), 0o600); err != nil {
		return err
	}
	s.outside = httptest.NewServer(&s.partners)
	// Short waits, so that what a killed process had claimed is soon taken up.
	program = program.With(settings...).With("SLUICE_RULES="+rules, "SLUICE_PAYMENT_URL="+s.outside.URL+"/charges",
		"SLUICE_PAYMENT_TIMEOUT=3s",
		"SLUICE_WEBHOOK_TIMEOUT=3s", "SLUICE_WEBHOOK_RETRIES=1s,1s,1s,2s,2s,2s,5s,5s,5s")
	s.program = program
	for _, name := range []target{apiOnly, both, workerOnly, joiner, payer, notifier} {
		port, err := child.FreePort()
		if err != nil {
			return err
		}
		s.nodes[name] = &node{program: program.With("SLUICE_ROLES=" + roles[name]), dir: dir, addr: child.Loopback(port), name: name}
	}
	for _, name := range []target{apiOnly, both} {
		if _, err := s.link(apiLink, s.nodes[name].addr); err != nil {
			return err
		}
	}
	return s.startAll(ctx, (*node).start)
}

// startAll starts every process but the joiner.
func (s *system) startAll(ctx context.Context, start func(*node, context.Context) error) error {
	var starting errgroup.Group
	for _, name := range []target{apiOnly, both, workerOnly, payer, notifier} {
		starting.Go(func() error { return start(s.nodes[name], ctx) })
	}
	return starting.Wait()
}

func (s *system) stopAll() {
	var stopping sync.WaitGroup
	for _, n := range s.nodes {
		stopping.Go(n.stop)
	}
	stopping.Wait()
}

// servers are where the auditor looks, past the proxies.
func (s *system) servers() audit.Servers {
	return audit.Servers{Brokers: s.kafka.Addrs(), DatabaseURL: s.postgres.URL(), API: "http://" + s.nodes[apiOnly].addr, APIKey: s.adminKey}
}

// startServers returns the settings with which Sluice reaches them through proxies.
func (s *system) startServers(dir string) (settings []string, err error) {
	var linkErr error
	s.kafka, err = servers.StartKafka(filepath.Join(dir, "kafka"), servers.KafkaOptions{
		Brokers: 3,
		// By default a dead broker leads its partitions for 9 s, which leaves time for few other faults.
		Properties: map[string]string{"broker.session.timeout.ms": "5000", "broker.heartbeat.interval.ms": "500"},
		Advertise: func(addr string) string {
			addr, err := s.link(kafkaLink, addr)
			linkErr = errors.Join(linkErr, err)
			return addr
		},
	})
	if err := errors.Join(linkErr, err); err != nil {
		return nil, err
	}
	// Frequent checkpoints keep recovery from a crash short.
	s.postgres, err = servers.StartPostgres(filepath.Join(dir, "postgres"), servers.PostgresOptions{
		Real: true, Parameters: map[string]string{"checkpoint_timeout": "30s"},
	})
	if err != nil {
		return nil, err
	}
	s.redis, err = servers.StartRedis(filepath.Join(dir, "redis"), servers.RedisOptions{Real: true})
	if err != nil {
		return nil, err
	}
	databaseURL, databaseErr := s.linkURL(postgresLink, s.postgres.URL())
	redisURL, redisErr := s.linkURL(redisLink, s.redis.URL())
	return []string{
		"SLUICE_KAFKA_BROKERS=" + strings.Join(s.kafka.Addrs(), ","), "SLUICE_DATABASE_URL=" + databaseURL, "SLUICE_REDIS_URL=" + redisURL,
	}, errors.Join(databaseErr, redisErr)
}

// link puts a proxy before a server, and returns its address.
func (s *system) link(name target, addr string) (string, error) {
	p, err := newProxy(addr)
	if err != nil {
		return "", err
	}
	s.links[name] = append(s.links[name], p)
	return p.Addr().String(), nil
}

func (s *system) linkURL(name target, direct string) (string, error) {
	u, err := url.Parse(direct)
	if err != nil {
		return "", err
	}
	u.Host, err = s.link(name, u.Host)
	return u.String(), err
}

func (s *system) apiURLs() (urls []string) {
	for _, p := range s.links[apiLink] {
		urls = append(urls, "http://"+p.Addr().String())
	}
	return urls
}

// stopSluice returns an error for each process of the campaign that exited badly.
func (s *system) stopSluice() (err error) {
	s.stopAll()
	for _, n := range s.nodes {
		err = errors.Join(err, n.misconduct)
	}
	return err
}

// dumpStacks has each process end its log with where its goroutines are.
func (s *system) dumpStacks() {
	for _, n := range s.nodes {
		_ = n.signal(syscall.SIGQUIT) // some are down
	}
	time.Sleep(time.Second)
}

func (s *system) close() (err error) {
	for _, n := range s.nodes {
		n.kill()
	}
	for _, proxies := range s.links {
		for _, p := range proxies {
			err = errors.Join(err, p.Close())
		}
	}
	if s.outside != nil {
		s.outside.Close()
	}
	if s.kafka != nil {
		err = errors.Join(err, s.kafka.Kill())
	}
	if s.postgres != nil {
		err = errors.Join(err, s.postgres.Kill())
	}
	if s.redis != nil {
		err = errors.Join(err, s.redis.Kill())
	}
	return err
}
