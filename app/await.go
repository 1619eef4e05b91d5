package app

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/time/rate"

	"sluice/middleware"
)

// await repeats a step of start-up while its server is late. It gives up only
// on an error that waiting cannot mend.
func (a *App) await(ctx context.Context, server string, step func() error) error {
	seldom := rate.Sometimes{Interval: 5 * time.Second}
	policy := &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, Multiplier: 2, MaxInterval: time.Second}
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := step()
		if err == nil || ctx.Err() != nil {
			return struct{}{}, err
		}
		if what := refusal(err); what != "" {
			return struct{}{}, backoff.Permanent(fmt.Errorf("%s: %s: %w", server, what, err))
		}
		if middleware.IsPermanent(err) {
			return struct{}{}, backoff.Permanent(err)
		}
		seldom.Do(func() { a.log.Warn("waiting for a server", "server", server, "error", err) })
		return struct{}{}, err
	}, backoff.WithBackOff(policy), backoff.WithMaxElapsedTime(0))
	return err
}

// refusal names the setting at fault when a server is there and says no.
func refusal(err error) string {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "its TLS certificate is not trusted"
	}
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch {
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
