// Package traces sends a process's spans to an OpenTelemetry collector.
package traces

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/time/rate"

	"sluice/app/internal/config"
	"sluice/middleware/httppost"
	"sluice/middleware/tracing"
)

// Start turns tracing on if a collector is configured. Stop sends the spans that are left.
func Start(ctx context.Context, t config.Tracing, version string, log *slog.Logger) (stop func(), err error) {
	if !enabled(t) {
		return func() {}, nil
	}
	throttle := rate.Sometimes{Interval: 30 * time.Second}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		throttle.Do(func() { log.Warn("sending traces failed", "error", err) })
	}))
	provider, err := newProvider(ctx, t, version)
	if err != nil {
		return nil, err
	}
	otel.SetTracerProvider(provider) // for the spans of a program's own handlers
	stopSpans := tracing.Use(provider.Tracer("sluice"))
	return func() {
		stopSpans()
		flushCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		if err := provider.Shutdown(flushCtx); err != nil {
			log.Warn("sending the last traces failed", "error", err)
		}
	}, nil
}

func enabled(t config.Tracing) bool {
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || os.Getenv("OTEL_TRACES_EXPORTER") == "none" {
		return false
	}
	return cmp.Or(t.TraceURL, os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")) != ""
}

func newProvider(ctx context.Context, t config.Tracing, version string) (*sdk.TracerProvider, error) {
	var exporterOptions []otlptracehttp.Option
	if t.TraceURL != "" {
		if err := httppost.CheckURL(t.TraceURL); err != nil {
			return nil, fmt.Errorf("SLUICE_TRACE_URL %w", err)
		}
		address, _ := url.JoinPath(strings.TrimSuffix(t.TraceURL, "/v1/traces"), "v1/traces") // it has just been parsed
		exporterOptions = append(exporterOptions, otlptracehttp.WithEndpointURL(address))
	}
	var options []sdk.TracerProviderOption
	if ratio := t.TraceRatio; ratio != nil {
		if !(*ratio >= 0 && *ratio <= 1) {
			return nil, errors.New("SLUICE_TRACE_RATIO must be from 0 to 1")
		}
		options = append(options, sdk.WithSampler(sdk.ParentBased(sdk.TraceIDRatioBased(*ratio))))
	}
	self, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "sluice"), attribute.String("service.version", version)),
		resource.WithHost(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	exporter, err := otlptracehttp.New(ctx, exporterOptions...)
	if err != nil {
		return nil, fmt.Errorf("cannot send traces: %w", err)
	}
	// The batcher drops spans when its queue is full, so a slow collector delays no order.
	return sdk.NewTracerProvider(append(options, sdk.WithResource(self), sdk.WithBatcher(exporter))...), nil
}
