package app

import (
	"sluice/app/internal/config"
	"sluice/middleware/consumer"
)

// Config is all that an App needs. It has a field for each setting of sluice serve,
// and a zero field takes that setting's default. Only the servers must be given:
//
//	app.Config{
//		Servers: app.Servers{
//			Kafka:       app.KafkaServers{Brokers: []string{"kafka:9092"}},
//			DatabaseURL: "postgres://sluice@db/sluice",
//			RedisURL:    "redis://redis:6379",
//		},
//		Options: app.Options{Listen: ":8080", Rules: "rules.yaml"},
//		Roles:   []app.Role{app.RoleAPI, app.RoleScore}, // by default, all
//		Log:     logger,                                 // by default, slog.Default()
//	}
//
// With Dev set, the API asks for no key, and Listen must be a loopback address.
type Config = config.Config

// Servers says how to reach the servers: Kafka, DatabaseURL, RedisURL and RedisCA.
// Its CardKey is the secret that turns card numbers into fingerprints.
type Servers = config.Servers

// KafkaServers says how to reach Kafka: Brokers; TLS, CA, Cert and Key; and SASLMechanism, SASLUsername and SASLPassword.
type KafkaServers = config.KafkaServers

// Options are the settings that do not depend on where the servers are, such as Listen, Rules, Topics, Payment and Webhook.
type Options = config.Options

// Topics names what Sluice uses in Kafka: OrdersTopic, DecidedTopic (the verdicts), PaymentsTopic,
// AuditTopic, DeadLettersTopic, ReplaysTopic, and the Group that scores orders.
// Partitions and Retention apply to the topics that Sluice creates.
type Topics = config.Topics

// Role is a part of the work that a process can take on. Unless a handler names a Role, it has one of its own name.
type Role = consumer.Role

// The built-in roles.
const (
	RoleAPI         = config.RoleAPI         // serves the HTTP API and the console
	RoleScore       = config.RoleScore       // gives orders their verdicts
	RoleDeadLetters = config.RoleDeadLetters // stores dead letters
	RolePayments    = config.RolePayments    // charges confirmed orders
	RoleNotify      = config.RoleNotify      // sends webhooks
	RoleAudit       = config.RoleAudit       // stores the audit trail
	RoleLedger      = config.RoleLedger      // projects the ledger's events from RabbitMQ
)
