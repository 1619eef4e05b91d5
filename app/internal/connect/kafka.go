package connect

import (
	"crypto/tls"
	"errors"
	"fmt"
	"strings"

	"sluice/app/internal/config"
	"sluice/app/internal/kafka"
)

// KafkaConfig checks the settings of Kafka, and reads the certificates that they name.
func KafkaConfig(k config.KafkaServers) (cfg kafka.Config, err error) {
	cfg.Brokers = k.Brokers
	cfg.SASL = kafka.SASL{Mechanism: k.SASLMechanism, Username: k.SASLUsername, Password: k.SASLPassword}
	switch {
	case strings.ContainsAny(strings.Join(k.Brokers, ""), "@/"):
		return cfg, errors.New("SLUICE_KAFKA_BROKERS must look like host:9092,other:9092; " +
			"an account goes in SLUICE_KAFKA_SASL_USERNAME and _PASSWORD")
	case (k.SASLMechanism == "") != (k.SASLUsername == "") || (k.SASLMechanism == "") != (k.SASLPassword == ""):
		return cfg, errors.New("SLUICE_KAFKA_SASL_MECHANISM, _USERNAME and _PASSWORD must be set together")
	case (k.Cert == "") != (k.Key == ""):
		return cfg, errors.New("SLUICE_KAFKA_CERT and SLUICE_KAFKA_KEY must be set together")
	case !k.TLS && k.CA == "" && k.Cert == "":
		return cfg, nil
	}
	cfg.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	cfg.TLS.RootCAs, err = readAuthority(k.CA)
	if err != nil {
		return cfg, fmt.Errorf("SLUICE_KAFKA_CA: %w", err)
	}
	if k.Cert != "" {
		pair, err := readKeyPair(k.Cert, k.Key)
		if err != nil {
			return cfg, fmt.Errorf("SLUICE_KAFKA_CERT and SLUICE_KAFKA_KEY: %w", err)
		}
		cfg.TLS.Certificates = []tls.Certificate{pair}
	}
	return cfg, nil
}
