package connect

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kerr"

	"sluice/middleware/fault"
)

// tlsSettings say where each server's TLS is turned on, and where its authority is named.
var tlsSettings = map[string]struct{ on, authority string }{
	fault.Kafka:    {"SLUICE_KAFKA_TLS", "SLUICE_KAFKA_CA"},
	fault.Postgres: {"sslmode in SLUICE_DATABASE_URL", "sslrootcert in SLUICE_DATABASE_URL"},
	fault.Redis:    {"rediss:// in SLUICE_REDIS_URL", "SLUICE_REDIS_CA"},
}

// Explain names the setting at fault in an error from a server. The result is
// permanent if the server is up and refuses the connection.
func Explain(server string, err error) error {
	if err == nil {
		return nil
	}
	named, isOutage := fault.OutageOf(err)
	if isOutage {
		server = named
	}
	if what := cmp.Or(tlsRefusal(server, err), refusal(err)); what != "" {
		return fault.Permanent(fmt.Errorf("%s: %s: %w", server, what, err))
	}
	if !isOutage && !fault.IsPermanent(err) {
		err = fmt.Errorf("%s: %w", server, err)
	}
	// A proxy in front of a server that is late looks the same, so this is only a hint.
	if noAnswer(err) {
		settings := tlsSettings[server].on
		if server == fault.Kafka {
			settings += " and SLUICE_KAFKA_SASL_MECHANISM"
		}
		return fmt.Errorf("%w (if %s is up, it may expect another kind of connection: check %s)", err, server, settings)
	}
	return err
}

func is[T error](err error) bool {
	_, ok := errors.AsType[T](err)
	return ok
}

// noAnswer reports whether a server closed the connection or let it time out.
func noAnswer(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) ||
		errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)
}

// tlsRefusal describes a failed TLS handshake, or returns "".
// It knows two errors by their text, as franz-go and pgx give them no type.
func tlsRefusal(server string, err error) string {
	settings := tlsSettings[server]
	alert, _ := errors.AsType[*net.OpError](err)
	// pgx lists each attempt. Where sslmode allows plain text, that one says what is wrong.
	noTLS := strings.HasSuffix(err.Error(), "server refused TLS connection") && !is[*pgconn.PgError](err)
	switch {
	case is[x509.HostnameError](err):
		return "its TLS certificate is for another host name"
	case is[*tls.CertificateVerificationError](err), is[x509.UnknownAuthorityError](err), is[x509.CertificateInvalidError](err):
		return "its TLS certificate is not trusted; check " + settings.authority
	case is[tls.RecordHeaderError](err), noTLS:
		return "it does not speak TLS on this port; check " + settings.on
	case strings.Contains(err.Error(), "tls alert record"):
		return "it expects TLS on this port; set " + settings.on
	case alert != nil && alert.Op == "remote error" && strings.Contains(alert.Error(), "certificate"):
		return "it wants a client certificate that it trusts"
	}
	return ""
}

// refusal describes a refused login, permission or setting, or returns "".
func refusal(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch {
		case pgErr.Code == "28000":
			return "the connection was refused; check the user and sslmode in SLUICE_DATABASE_URL"
		case strings.HasPrefix(pgErr.Code, "28"):
			return "the user or password in SLUICE_DATABASE_URL was refused"
		case strings.HasPrefix(pgErr.Code, "3D"), strings.HasPrefix(pgErr.Code, "3F"), strings.HasPrefix(pgErr.Code, "42"):
			return "the database in SLUICE_DATABASE_URL cannot be used"
		}
	}
	if redis.IsAuthError(err) || redis.IsPermissionError(err) {
		return "the user or password in SLUICE_REDIS_URL was refused"
	}
	if kafkaErr, ok := errors.AsType[*kerr.Error](err); ok {
		switch kafkaErr {
		case kerr.SaslAuthenticationFailed:
			return "SLUICE_KAFKA_SASL_USERNAME or SLUICE_KAFKA_SASL_PASSWORD was refused"
		case kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState:
			return "SLUICE_KAFKA_SASL_MECHANISM was refused"
		case kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed:
			return "the account lacks a permission"
		case kerr.InvalidTopicException, kerr.InvalidPartitions, kerr.InvalidConfig, kerr.PolicyViolation:
			return "a topic's name or settings were refused"
		}
	}
	return ""
}
