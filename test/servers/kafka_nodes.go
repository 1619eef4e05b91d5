package servers

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sluice/app/embedded/child"
)

// clientListener is the one that compose.yaml publishes to the host.
const clientListener = "HOST"

// threeNodeProperties let a cluster lose one broker, and no acknowledged record.
var threeNodeProperties = map[string]string{
	"default.replication.factor":               "3",
	"min.insync.replicas":                      "2",
	"offsets.topic.replication.factor":         "3",
	"transaction.state.log.replication.factor": "3",
	"transaction.state.log.min.isr":            "2",
}

// node is the plan for one Apache Kafka process, both broker and controller.
type node struct {
	id         int32
	dir        string
	clientAddr string
	listeners  map[string]string
	properties map[string]string
}

// planNodes moves compose.yaml's broker to loopback and into dir.
func planNodes(dir string, base map[string]string, options KafkaOptions) ([]node, error) {
	base = maps.Clone(base)
	var names []string
	for listener := range strings.SplitSeq(base["listeners"], ",") {
		name, _, _ := strings.Cut(listener, "://")
		names = append(names, name)
	}
	for name, protocol := range options.Listeners {
		names = append(names, name)
		base["listener.security.protocol.map"] += "," + name + ":" + protocol
	}
	if options.Brokers == 3 {
		maps.Copy(base, threeNodeProperties)
	}

	nodes := make([]node, max(options.Brokers, 1))
	voters := make([]string, len(nodes))
	for i := range nodes {
		n := &nodes[i]
		n.id = int32(i + 1)
		n.dir = filepath.Join(dir, fmt.Sprintf("broker-%d", n.id))
		n.properties = maps.Clone(base)
		n.properties["node.id"] = strconv.Itoa(i + 1)
		n.properties["log.dirs"] = filepath.Join(n.dir, "data")
		if err := n.listen(names, options.Advertise); err != nil {
			return nil, err
		}
		voters[i] = fmt.Sprintf("%d@%s", n.id, n.listeners[base["controller.listener.names"]])
	}
	for _, n := range nodes {
		n.properties["controller.quorum.voters"] = strings.Join(voters, ",")
		maps.Copy(n.properties, options.Properties)
	}
	return nodes, nil
}

func (n *node) listen(names []string, advertise func(string) string) error {
	n.listeners = map[string]string{}
	var bound, advertised []string
	for _, name := range names {
		port, err := child.FreePort()
		if err != nil {
			return err
		}
		addr := child.Loopback(port)
		n.listeners[name] = addr
		bound = append(bound, name+"://"+addr)
		if name == clientListener {
			if advertise != nil {
				addr = advertise(addr)
			}
			n.clientAddr = addr
		}
		if name != n.properties["controller.listener.names"] {
			advertised = append(advertised, name+"://"+addr)
		}
	}
	n.properties["listeners"] = strings.Join(bound, ",")
	n.properties["advertised.listeners"] = strings.Join(advertised, ",")
	return nil
}

func writeProperties(path string, properties map[string]string) error {
	escape := strings.NewReplacer(`\`, `\\`, "\n", `\n`) // PEM keys span lines.
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		fmt.Fprintf(&text, "%s=%s\n", name, escape.Replace(properties[name]))
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text.String()), 0o600)
}
