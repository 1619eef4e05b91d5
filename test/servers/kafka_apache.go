package servers

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"sluice/app/embedded/child"
)

const libsVariable = "SLUICE_TEST_KAFKA_LIBS"

// Three brokers and the code under test may have only two cores between them.
var defaultJVMFlags = []string{
	"-Xms128m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
	"-Djava.net.preferIPv4Stack=true", "-Dlog4j2.level=WARN",
}

func apacheBrokers(dir string, options KafkaOptions) ([]*KafkaBroker, error) {
	compose, err := readComposeKafka()
	if err != nil {
		return nil, err
	}
	libs, err := findKafkaJars(compose.version)
	if err != nil {
		return nil, err
	}
	nodes, err := planNodes(dir, compose.properties, options)
	if err != nil {
		return nil, err
	}
	jvm := slices.Concat(defaultJVMFlags, options.JVMFlags, []string{"-cp", filepath.Join(libs, "*")})
	java := func(args ...string) *exec.Cmd { return exec.Command("java", slices.Concat(jvm, args)...) }

	var brokers []*KafkaBroker
	for _, n := range nodes {
		settings := filepath.Join(n.dir, "server.properties")
		if err := writeProperties(settings, n.properties); err != nil {
			return nil, err
		}
		broker := &KafkaBroker{ID: n.id, Addr: n.clientAddr, Listeners: n.listeners}
		firstStart := true
		broker.launch = func() (instance, error) {
			// A new cluster is awaited whole, so that topics get all their
			// replicas. Later, other brokers may be down on purpose.
			want := 1
			if firstStart {
				format := java("kafka.tools.StorageTool", "format", "--ignore-formatted", "--cluster-id", compose.clusterID, "--config", settings)
				if _, err := child.Output(format, nil); err != nil {
					return nil, fmt.Errorf("format Kafka's storage: %w", err)
				}
				firstStart, want = false, len(nodes)
			}
			internal := n.listeners[n.properties["inter.broker.listener.name"]]
			return runBroker(n.dir, java("kafka.Kafka", settings), brokersUp(internal, want))
		}
		brokers = append(brokers, broker)
	}
	return brokers, nil
}

// findKafkaJars looks where fetch-kafka.sh puts them.
func findKafkaJars(version string) (string, error) {
	libs := os.Getenv(libsVariable)
	if libs == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		libs = filepath.Join(cache, "sluice", "kafka-"+version)
	}
	if _, err := os.Stat(filepath.Join(libs, "kafka_2.13-"+version+".jar")); err != nil {
		return "", fmt.Errorf("found no Apache Kafka %s; run test/servers/fetch-kafka.sh or set %s: %w", version, libsVariable, err)
	}
	return filepath.Abs(libs)
}
