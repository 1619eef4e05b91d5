package embedded

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"syscall"

	"github.com/twmb/franz-go/pkg/kfake"
)

// KafkaConfig configures StartKafka.
type KafkaConfig struct {
	// Dir must have no other user.
	Dir string
	// Port 0 picks a free one.
	Port int
	Log  *slog.Logger
}

// Kafka is a single Kafka-protocol broker inside this process.
type Kafka struct {
	Addr, Kind string
	cluster    *kfake.Cluster
}

// StartKafka starts a broker that syncs every write before acknowledging it.
func StartKafka(cfg KafkaConfig) (*Kafka, error) {
	if cfg.Port < 0 || cfg.Port > 65535 {
		return nil, fmt.Errorf("--kafka-port must be from 0 to 65535, not %d", cfg.Port)
	}
	dir, err := makeFolder(cfg.Dir)
	if err != nil {
		return nil, err
	}
	return onPort(cfg.Port, func(port int) (*Kafka, error) {
		// Auto-creation stays off: kfake forgets such topics when it is killed.
		cluster, err := kfake.NewCluster(
			kfake.Ports(port),
			kfake.DataDir(filepath.Join(dir, "data")),
			kfake.SyncWrites(),
			kfake.WithLogger(kafkaLog{orDiscard(cfg.Log)}),
		)
		switch {
		case errors.Is(err, syscall.EADDRINUSE):
			return nil, fmt.Errorf("port %d, wanted for Kafka, is already in use; choose another with --kafka-port (0 picks a free one)", port)
		case err != nil:
			return nil, fmt.Errorf("start the Kafka-protocol broker: %w", err)
		}
		return &Kafka{
			Addr:    cluster.ListenAddrs()[0],
			Kind:    "kfake, a built-in broker that speaks the Kafka protocol",
			cluster: cluster,
		}, nil
	})
}

// Stop saves the broker's state and closes its port.
func (k *Kafka) Stop() error {
	k.cluster.Close()
	return nil
}

// kafkaLog passes on errors, which is how kfake reports a failing disk.
type kafkaLog struct{ log *slog.Logger }

func (l kafkaLog) Logf(level kfake.LogLevel, format string, args ...any) {
	if level == kfake.LogLevelError {
		l.log.Error("embedded broker: " + fmt.Sprintf(format, args...))
	}
}
