package servers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/app/embedded/child"
)

// KafkaOptions configures StartKafka. The zero value is one broker: kfake, or
// Apache Kafka if the environment asks for real servers. Any other value means
// Apache Kafka.
type KafkaOptions struct {
	// Real insists on Apache Kafka, whatever the environment says.
	Real bool
	// Brokers is 1 (the default) or 3.
	Brokers int
	// Properties override those of compose.yaml, on every broker.
	Properties map[string]string
	// Listeners adds listeners, as name to protocol: "SECURE": "SASL_SSL".
	// Their keys and accounts go in Properties.
	Listeners map[string]string
	// Advertise is given the address of each broker's client listener, and
	// returns the one that clients are to use instead, such as a proxy's.
	Advertise func(addr string) string
	// JVMFlags come after the defaults, which favour a quick start over speed.
	// A benchmark should pass -XX:TieredStopAtLevel=4.
	JVMFlags []string
}

func (o KafkaOptions) needsApache() bool {
	return o.Real || Real() || o.Brokers > 1 || o.Advertise != nil ||
		len(o.Properties)+len(o.Listeners)+len(o.JVMFlags) > 0
}

// KafkaCluster is a private cluster. Its methods act on all brokers at once.
type KafkaCluster struct {
	Brokers []*KafkaBroker
}

// KafkaBroker is one broker, in a process of its own.
type KafkaBroker struct {
	control
	// ID is the node id that metadata gives.
	ID int32
	// Addr is the plain-text address for clients.
	Addr string
	// Listeners has the address of each listener of Apache Kafka, by name.
	Listeners map[string]string
}

// StartKafka starts a cluster that keeps its data in dir.
func StartKafka(dir string, options KafkaOptions) (*KafkaCluster, error) {
	if options.Brokers != 0 && options.Brokers != 1 && options.Brokers != 3 {
		return nil, fmt.Errorf("a cluster has 1 or 3 brokers, not %d", options.Brokers)
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	cluster := new(KafkaCluster)
	if options.needsApache() {
		cluster.Brokers, err = apacheBrokers(dir, options)
	} else {
		cluster.Brokers, err = kfakeBrokers(dir)
	}
	if err != nil {
		return nil, err
	}
	if err := cluster.Start(); err != nil {
		return nil, errors.Join(err, cluster.Kill())
	}
	return cluster, nil
}

// Addrs lists the brokers' addresses for clients.
func (c *KafkaCluster) Addrs() []string {
	addrs := make([]string, len(c.Brokers))
	for i, broker := range c.Brokers {
		addrs[i] = broker.Addr
	}
	return addrs
}

// Start brings back the brokers that are down. With two of three down, use
// this: a broker started alone would wait for a quorum.
func (c *KafkaCluster) Start() error {
	return c.each(func(b *KafkaBroker) error {
		if b.PID() != 0 {
			return nil
		}
		return b.Start()
	})
}

// Stop shuts every broker down cleanly.
func (c *KafkaCluster) Stop() error { return c.each((*KafkaBroker).Stop) }

// Kill crashes every broker.
func (c *KafkaCluster) Kill() error { return c.each((*KafkaBroker).Kill) }

func (c *KafkaCluster) each(do func(*KafkaBroker) error) error {
	errs := make([]error, len(c.Brokers))
	var group sync.WaitGroup
	for i, broker := range c.Brokers {
		group.Go(func() { errs[i] = do(broker) })
	}
	group.Wait()
	return errors.Join(errs...)
}

func runBroker(dir string, cmd *exec.Cmd, ready func(context.Context) error) (instance, error) {
	cmd.Dir = dir
	process, err := child.Start(context.Background(), child.Spec{
		Dir: dir, Name: "kafka", Cmd: cmd, StopSignal: syscall.SIGTERM, CrashSignal: syscall.SIGKILL,
	})
	if err != nil {
		return nil, err
	}
	return process, process.Await(context.Background(), ready)
}

// brokersUp is a probe that passes once the broker at addr lists enough brokers.
func brokersUp(addr string, want int) func(context.Context) error {
	return func(ctx context.Context) error {
		client, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.RequestRetries(0))
		if err != nil {
			return err
		}
		defer client.Close()
		metadata, err := kadm.NewClient(client).BrokerMetadata(ctx)
		if err == nil && len(metadata.Brokers) < want {
			err = fmt.Errorf("%d of %d brokers are up", len(metadata.Brokers), want)
		}
		return err
	}
}
