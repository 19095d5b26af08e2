package service

import (
	"log/slog"

	"github.com/go-logr/logr"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	otelmetric "go.opentelemetry.io/otel/sdk/metric"
	temporal "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/opentelemetry"
	temporallog "go.temporal.io/sdk/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/poolforge/poolforge/internal/temporalconn"
)

// dialTemporal connects on first use, so that the process starts while Temporal is away, and can say so.
func dialTemporal(logger logr.Logger) (temporal.Client, error) {
	options, err := temporalconn.Options()
	if err != nil {
		return nil, err
	}
	options.MetricsHandler, err = temporalMetrics(logger)
	if err != nil {
		return nil, err
	}
	handler := logr.ToSlogHandler(logger.WithName("temporal"))
	options.Logger = temporallog.NewStructuredLogger(slog.New(handler))
	return temporal.NewLazyClient(options)
}

// temporalMetrics serves the SDK's metrics beside our own.
func temporalMetrics(logger logr.Logger) (temporal.MetricsHandler, error) {
	exporter, err := otelprometheus.New(
		otelprometheus.WithRegisterer(metrics.Registry),
		otelprometheus.WithoutScopeInfo(),
		otelprometheus.WithoutTargetInfo(),
	)
	if err != nil {
		return nil, err
	}
	histograms := otelmetric.Instrument{Kind: otelmetric.InstrumentKindHistogram}
	seconds := otelmetric.AggregationExplicitBucketHistogram{Boundaries: []float64{0.01, 0.05, 0.25, 1, 5, 15, 60, 300}}
	view := otelmetric.NewView(histograms, otelmetric.Stream{Aggregation: seconds})
	provider := otelmetric.NewMeterProvider(otelmetric.WithReader(exporter), otelmetric.WithView(view))
	return opentelemetry.NewMetricsHandler(opentelemetry.MetricsHandlerOptions{
		Meter:                provider.Meter("temporal"),
		OnError:              func(err error) { logger.Error(err, "Cannot record a Temporal metric") },
		UseMonotonicCounters: true,
	}), nil
}
