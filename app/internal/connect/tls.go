package connect

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"sluice/app/internal/config"
)

// readPEM takes a path or the text itself, which is what a _FILE variable gives.
func readPEM(setting string) ([]byte, error) {
	if strings.Contains(setting, "-----BEGIN ") {
		return []byte(setting), nil
	}
	return config.ReadSecret(setting)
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
