package server

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"sluice/app/internal/kafka"
)

// Config reads the files that the settings name.
func (k KafkaServers) Config() (cfg kafka.Config, err error) {
	cfg = kafka.Config{Brokers: k.Brokers, SASL: kafka.SASL{Mechanism: k.SASLMechanism, Username: k.SASLUsername, Password: k.SASLPassword}}
	switch {
	case strings.ContainsAny(strings.Join(k.Brokers, ""), "@/"):
		return cfg, errors.New("SLUICE_KAFKA_BROKERS must look like host:9092,other:9092; an account goes in SLUICE_KAFKA_SASL_USERNAME and _PASSWORD")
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

// ReadSecret is os.ReadFile without the path in its error: the secret itself
// may have been put where its path belongs.
func ReadSecret(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot read the file: %w", cause.Err)
	}
	return content, err
}

// readPEM takes a path or the text itself, which is what a _FILE variable gives.
func readPEM(setting string) ([]byte, error) {
	if strings.Contains(setting, "-----BEGIN ") {
		return []byte(setting), nil
	}
	return ReadSecret(setting)
}

func readKeyPair(certSetting, keySetting string) (tls.Certificate, error) {
	cert, err := readPEM(certSetting)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("the certificate: %w", err)
	}
	key, err := readPEM(keySetting)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("the key: %w", err)
	}
	return tls.X509KeyPair(cert, key)
}

// readAuthority returns nil, which means the system's authorities, for no setting.
func readAuthority(setting string) (*x509.CertPool, error) {
	if setting == "" {
		return nil, nil
	}
	pem, err := readPEM(setting)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		return nil, errors.New("it holds no PEM certificate")
	}
	return pool, nil
}

// A password whose special characters are not escaped can still parse, as part
// of a host, a database or a parameter, and those are named in errors.
var (
	lateAt        = regexp.MustCompile(`^\w+://.*[/?#@].*@`)
	parameterName = regexp.MustCompile(`^[\w.]+$`)
)

func strayAt(url string) bool { return lateAt.MatchString(url) }

func strayParameter(parameters map[string]string) bool {
	for name := range parameters {
		if !parameterName.MatchString(name) {
			return true
		}
	}
	return false
}
