// Package service wires the starter and the worker into a process.
package service

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	otelmetric "go.opentelemetry.io/otel/sdk/metric"
	temporal "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/opentelemetry"
	temporallog "go.temporal.io/sdk/log"
	corev1 "k8s.io/api/core/v1"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/logins"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
	"github.com/poolforge/poolforge/internal/temporalconn"
	"github.com/poolforge/poolforge/starter"
	"github.com/poolforge/poolforge/worker"
)

// leaseName is agent-forge-operator's, so that the two never lead at once.
const leaseName = "agent-forge-operator.containeroo.ch"

// Run serves until ctx ends.
func (c *Config) Run(ctx context.Context) error {
	if err := c.validate(); err != nil {
		return err
	}
	logger := zap.New(zap.UseFlagOptions(&c.log))
	log.SetLogger(logger)
	klog.SetLogger(logger)

	config, err := c.restConfig()
	if err != nil {
		return err
	}
	mgr, err := c.newManager(ctx, config)
	if err != nil {
		return err
	}
	live, err := client.New(config, client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
	if err != nil {
		return err
	}
	clients := &hub.Clients{Cache: mgr.GetCache(), Live: live, Namespaces: c.namespaces}
	events, stopEvents, err := newRecorder(mgr)
	if err != nil {
		return err
	}
	defer stopEvents()
	connection, err := dialTemporal(logger)
	if err != nil {
		return err
	}
	defer connection.Close()

	if c.Starter {
		err = (&starter.Starter{Temporal: connection, TaskQueue: c.taskQueue, Hub: clients, Events: events, SharesCache: c.Worker}).AddTo(mgr)
	}
	if c.Worker && err == nil {
		gate := &logins.Gate[vsphere.Credentials]{Client: live, Namespace: c.systemNamespace, Refusal: vsphere.LoginRefused}
		sessions := vsphere.NewSessions(gate, c.worker.VSphereConcurrency)
		defer sessions.Close()
		err = mgr.Add(&worker.Worker{
			Drivers: platform.Drivers{hub.VSphere: sessions},
			Options: c.worker, Temporal: connection, TaskQueue: c.taskQueue, Hub: clients, Events: events, Namespace: c.systemNamespace,
		})
	}
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func (c *Config) restConfig() (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil)
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("%w; set KUBECONFIG or --kubeconfig", err)
	}
	config.QPS = -1 // the API server's own fairness does the limiting
	namespace, _, err := loader.Namespace()
	c.systemNamespace = cmp.Or(c.systemNamespace, namespace)
	return config, err
}

func (c *Config) newManager(ctx context.Context, config *rest.Config) (manager.Manager, error) {
	scheme, err := hub.NewScheme(config)
	if err != nil {
		return nil, err
	}
	serving := metricsserver.Options{
		BindAddress: c.metricsAddress, SecureServing: c.metricsSecure, CertDir: c.certDir, CertName: c.certName, KeyName: c.keyName,
	}
	if c.metricsSecure {
		serving.FilterProvider = filters.WithAuthenticationAndAuthorization
	}
	if !c.http2 {
		serving.TLSOpts = append(serving.TLSOpts, func(config *tls.Config) { config.NextProtos = []string{"http/1.1"} })
	}
	mgr, err := manager.New(config, manager.Options{
		Scheme: scheme, Cache: hub.CacheOptions(c.namespaces), Metrics: serving,
		HealthProbeBindAddress: c.probeAddress, PprofBindAddress: c.pprofAddress,
		LeaderElection: c.leaderElect && c.Starter, LeaderElectionID: leaseName, LeaderElectionReleaseOnCancel: true,
		LeaderElectionNamespace: cmp.Or(c.leaseNamespace, c.systemNamespace),
		GracefulShutdownTimeout: new(20 * time.Second),
	})
	if err != nil {
		return nil, err
	}
	synced := func(req *http.Request) error {
		ctx, cancel := context.WithTimeout(req.Context(), 500*time.Millisecond)
		defer cancel()
		if !mgr.GetCache().WaitForCacheSync(ctx) {
			return errors.New("the caches are not filled yet")
		}
		return nil
	}
	return mgr, errors.Join(hub.Watch(ctx, mgr.GetCache()), mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("caches", synced))
}

// newRecorder raises the default limit of 25 Events for one object, which a pool's burst would exceed.
func newRecorder(mgr manager.Manager) (record.EventRecorder, func(), error) {
	core, err := typedcore.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, nil, err
	}
	broadcaster := record.NewBroadcaster(record.WithCorrelatorOptions(record.CorrelatorOptions{BurstSize: 100, QPS: 0.2, LRUCacheSize: 1024}))
	broadcaster.StartRecordingToSink(&typedcore.EventSinkImpl{Interface: core.Events("")})
	return broadcaster.NewRecorder(mgr.GetScheme(), corev1.EventSource{Component: "poolforge"}), broadcaster.Shutdown, nil
}

// dialTemporal connects on first use, so the process starts, and can say so, while Temporal is away.
func dialTemporal(logger logr.Logger) (temporal.Client, error) {
	options, err := temporalconn.Options()
	if err != nil {
		return nil, err
	}
	exporter, err := otelprometheus.New(otelprometheus.WithRegisterer(metrics.Registry), otelprometheus.WithoutScopeInfo(), otelprometheus.WithoutTargetInfo())
	if err != nil {
		return nil, err
	}
	seconds := otelmetric.NewView(otelmetric.Instrument{Kind: otelmetric.InstrumentKindHistogram}, otelmetric.Stream{
		Aggregation: otelmetric.AggregationExplicitBucketHistogram{Boundaries: []float64{0.01, 0.05, 0.25, 1, 5, 15, 60, 300}},
	})
	options.MetricsHandler = opentelemetry.NewMetricsHandler(opentelemetry.MetricsHandlerOptions{
		Meter:                otelmetric.NewMeterProvider(otelmetric.WithReader(exporter), otelmetric.WithView(seconds)).Meter("temporal"),
		OnError:              func(err error) { logger.Error(err, "Cannot record a Temporal metric") },
		UseMonotonicCounters: true,
	})
	options.Logger = temporallog.NewStructuredLogger(slog.New(logr.ToSlogHandler(logger.WithName("temporal"))))
	return temporal.NewLazyClient(options)
}
