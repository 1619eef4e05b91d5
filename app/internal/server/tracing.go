package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

	"sluice/middleware/httppost"
	"sluice/middleware/tracing"
)

// Tracing says where traces go. OpenTelemetry's own OTEL_ variables set the rest.
type Tracing struct {
	TraceURL   string   `name:"trace-url" help:"Send traces to this OTLP/HTTP collector, such as http://localhost:4318. By default OTEL_EXPORTER_OTLP_ENDPOINT, and without that tracing is off." placeholder:"URL"`
	TraceRatio *float64 `help:"Share of new traces to keep, from 0 to 1. By default what OTEL_TRACES_SAMPLER says, or else all." placeholder:"SHARE"`
}

func (t Tracing) traces() bool {
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || os.Getenv("OTEL_TRACES_EXPORTER") == "none" {
		return false
	}
	return cmp.Or(t.TraceURL, os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")) != ""
}

func (t Tracing) traceProvider(ctx context.Context) (*sdk.TracerProvider, error) {
	var sending []otlptracehttp.Option
	if t.TraceURL != "" {
		if err := httppost.CheckURL(t.TraceURL); err != nil {
			return nil, fmt.Errorf("SLUICE_TRACE_URL %w", err)
		}
		address, _ := url.JoinPath(strings.TrimSuffix(t.TraceURL, "/v1/traces"), "v1/traces") // it has just been parsed
		sending = append(sending, otlptracehttp.WithEndpointURL(address))
	}
	var options []sdk.TracerProviderOption
	if ratio := t.TraceRatio; ratio != nil {
		if !(*ratio >= 0 && *ratio <= 1) {
			return nil, errors.New("SLUICE_TRACE_RATIO must be from 0 to 1")
		}
		options = append(options, sdk.WithSampler(sdk.ParentBased(sdk.TraceIDRatioBased(*ratio))))
	}
	self, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "sluice"), attribute.String("service.version", Version())),
		resource.WithHost(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	exporter, err := otlptracehttp.New(ctx, sending...)
	if err != nil {
		return nil, fmt.Errorf("cannot send traces: %w", err)
	}
	// The batcher drops spans when its queue is full, so a slow collector delays no order.
	return sdk.NewTracerProvider(append(options, sdk.WithResource(self), sdk.WithBatcher(exporter))...), nil
}

func (a *App) startTracing(ctx context.Context) (stop func(), err error) {
	if !a.cfg.traces() {
		return func() {}, nil
	}
	seldom := rate.Sometimes{Interval: 30 * time.Second}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		seldom.Do(func() { a.log.Warn("cannot send traces", "error", err) })
	}))
	provider, err := a.cfg.traceProvider(ctx)
	if err != nil {
		return nil, err
	}
	otel.SetTracerProvider(provider) // for the spans of a program's own handlers
	stopSpans := tracing.Use(provider.Tracer("sluice"))
	return func() {
		stopSpans()
		flushing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		if err := provider.Shutdown(flushing); err != nil {
			a.log.Warn("cannot send the last traces", "error", err)
		}
	}, nil
}
