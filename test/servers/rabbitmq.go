package servers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"sluice/app/embedded/child"
)

// rabbitProgram is the server itself. The one on Debian's PATH switches to the system's user and folders.
const rabbitProgram = "/usr/lib/rabbitmq/bin/rabbitmq-server"

// RabbitServer is a private node of the installed RabbitMQ, on loopback ports of its own.
type RabbitServer struct {
	control
	url string
}

// rabbitNode is a node and its name server, which it would otherwise start and leave behind.
type rabbitNode struct {
	*child.Process
	names *child.Process
}

func (n rabbitNode) Stop() error { return errors.Join(n.Process.Stop(), n.names.Kill()) }
func (n rabbitNode) Kill() error { return errors.Join(n.Process.Kill(), n.names.Kill()) }

// StartRabbit starts a node that keeps its data in dir.
func StartRabbit(dir string, _ struct{}) (*RabbitServer, error) {
	var ports [3]int
	for i := range ports {
		var err error
		ports[i], err = child.FreePort()
		if err != nil {
			return nil, err
		}
	}
	address, namesPort := child.Loopback(ports[0]), strconv.Itoa(ports[1])
	in := func(name string) string { return filepath.Join(dir, name) }
	config := []byte("listeners.tcp.default = " + address + "\n")
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(in("rabbitmq.conf"), config, 0o600)); err != nil {
		return nil, err
	}
	s := &RabbitServer{url: "amqp://guest:guest@" + address + "/"}
	start := func(name string, cmd *exec.Cmd) (*child.Process, error) {
		return child.Start(context.Background(), child.Spec{
			Dir: dir, Name: name, Cmd: cmd, StopSignal: syscall.SIGTERM, CrashSignal: syscall.SIGKILL,
		})
	}
	s.launch = func() (instance, error) {
		names, err := start("epmd", exec.Command("epmd", "-address", "127.0.0.1", "-port", namesPort))
		if err != nil {
			return nil, fmt.Errorf("install Debian's rabbitmq-server: %w", err)
		}
		cmd := exec.Command(rabbitProgram)
		cmd.Dir, cmd.Env = dir, append(os.Environ(),
			"RUNNING_UNDER_SYSTEMD=true", // the script then becomes the server, and so gets our signals
			"HOME="+dir, "ERL_EPMD_PORT="+namesPort, "ERL_EPMD_ADDRESS=127.0.0.1",
			"RABBITMQ_NODENAME=sluice@localhost", "RABBITMQ_DIST_PORT="+strconv.Itoa(ports[2]),
			"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-kernel inet_dist_use_interface {127,0,0,1} +sbwt none +sbwtdcpu none +sbwtdio none",
			"RABBITMQ_CONFIG_FILE="+in("rabbitmq.conf"), "RABBITMQ_CONF_ENV_FILE="+in("none"), "RABBITMQ_ENABLED_PLUGINS_FILE="+in("plugins"),
			"RABBITMQ_MNESIA_BASE="+in("data"), "RABBITMQ_LOG_BASE="+dir, "RABBITMQ_LOGS=-")
		node, err := start("rabbitmq", cmd)
		if err == nil {
			err = node.Await(context.Background(), s.answers)
		}
		if err != nil {
			return nil, errors.Join(err, names.Kill())
		}
		return rabbitNode{node, names}, nil
	}
	return s, s.Start()
}

func (s *RabbitServer) answers(context.Context) error {
	conn, err := amqp.Dial(s.url)
	if err != nil {
		return err
	}
	return conn.Close()
}

// URL includes the password.
func (s *RabbitServer) URL() string { return s.url }

// OwnRabbit is StartRabbit for the length of one test.
func OwnRabbit(t testing.TB) *RabbitServer {
	t.Helper()
	return own(t, StartRabbit, struct{}{})
}
