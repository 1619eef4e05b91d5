package config

import (
	"strings"
	"time"

	"sluice/middleware/consumer"
)

// ReplaysSuffix follows a handler's group in the name of the group that reads its replayed dead letters.
const ReplaysSuffix = ".replays"

// Topics names what Sluice uses in Kafka, and says how to create it.
type Topics struct {
	OrdersTopic      string `help:"Topic of incoming orders." default:"orders"`
	DecidedTopic     string `help:"Topic of verdicts." default:"orders.decided"`
	PaymentsTopic    string `help:"Topic of payments' outcomes." default:"payments"`
	AuditTopic       string `help:"Topic of audit events." default:"audit"`
	DeadLettersTopic string `help:"Topic of messages that were given up on." default:"dead-letters"`
	ReplaysTopic     string `help:"Topic of replayed dead letters." default:"dead-letters.replays"`
	Group            string `help:"Consumer group that scores orders. The other groups' names start with it." default:"order-processors"`

	Partitions int32         `help:"Partitions of a topic that Sluice creates." default:"3"`
	Retention  time.Duration `help:"How long a topic that Sluice creates keeps orders and verdicts." default:"168h"`
}

// Names lists the six topics.
func (t Topics) Names() []string {
	return []string{t.OrdersTopic, t.DecidedTopic, t.PaymentsTopic, t.AuditTopic, t.DeadLettersTopic, t.ReplaysTopic}
}

// GroupOf returns the default consumer group of the handler with a role's name.
func (t Topics) GroupOf(handler consumer.Role) string { return t.Group + "." + string(handler) }

// OwnsGroup reports whether a consumer group is named like one of this installation's.
func (t Topics) OwnsGroup(name string) bool {
	return name == t.Group || strings.HasPrefix(name, t.Group+".")
}
