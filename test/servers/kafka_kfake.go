package servers

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"

	"sluice/app/embedded"
	"sluice/app/embedded/child"
)

// kfake is a library. To be killed, and to have its CPU time counted apart, it
// runs in a second copy of the current program, which this variable diverts.
const kfakePortVariable = "SLUICE_TEST_KFAKE_PORT"

func init() {
	port, diverted := os.LookupEnv(kfakePortVariable)
	if !diverted {
		return
	}
	if err := serveKfake(port); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serveKfake(portText string) error {
	port, err := strconv.Atoi(portText)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	broker, err := embedded.StartKafka(embedded.KafkaConfig{Dir: ".", Port: port, Log: slog.Default()})
	if err != nil {
		return err
	}
	<-ctx.Done()
	return broker.Stop()
}

func kfakeBrokers(dir string) ([]*KafkaBroker, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	port, err := child.FreePort()
	if err != nil {
		return nil, err
	}
	broker := &KafkaBroker{Addr: child.Loopback(port)}
	broker.launch = func() (instance, error) {
		cmd := exec.Command(self)
		cmd.Env = append(os.Environ(), kfakePortVariable+"="+strconv.Itoa(port))
		return runBroker(dir, cmd, brokersUp(broker.Addr, 1))
	}
	return []*KafkaBroker{broker}, nil
}
