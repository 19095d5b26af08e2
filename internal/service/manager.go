package service

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/poolforge/poolforge/internal/hub"
)

// leaseName is agent-forge-operator's, so that the two never lead at once.
const leaseName = "agent-forge-operator.containeroo.ch"

// loadKubeconfig also gives --system-namespace its default.
func (c *Config) loadKubeconfig() (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil)
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("%w; set KUBECONFIG or --kubeconfig", err)
	}
	// The API server's own fairness does the limiting.
	config.QPS = -1
	namespace, _, err := loader.Namespace()
	c.systemNamespace = cmp.Or(c.systemNamespace, namespace)
	return config, err
}

// newManager returns a manager that has the hub's caches, the probes and the metrics endpoint. With
// --namespaced-roles it also narrows --watch-namespaces to those that are granted.
func (c *Config) newManager(ctx context.Context, config *rest.Config) (manager.Manager, error) {
	scheme, err := hub.NewScheme(config)
	if err != nil {
		return nil, err
	}
	watches := []manager.Runnable{newKindWatch(config, scheme)}
	if c.Worker && c.quotas {
		quotas, err := followQuotas(ctx, config, scheme)
		if err != nil {
			return nil, fmt.Errorf("asking the API server for PoolQuotas: %w", err)
		}
		watches = append(watches, quotas)
	}
	if c.namespacedRoles {
		found, err := findGrants(ctx, config, c.namespaces)
		if err != nil {
			return nil, err
		}
		c.namespaces = found.granted
		watches = append(watches, found)
	}
	mgr, err := manager.New(config, manager.Options{
		Scheme:                        scheme,
		Cache:                         hub.CacheOptions(c.namespaces),
		Metrics:                       c.metricsOptions(),
		HealthProbeBindAddress:        c.probeAddress,
		PprofBindAddress:              c.pprofAddress,
		LeaderElection:                c.leaderElect && c.Starter,
		LeaderElectionID:              leaseName,
		LeaderElectionNamespace:       cmp.Or(c.leaseNamespace, c.systemNamespace),
		LeaderElectionReleaseOnCancel: true,
		GracefulShutdownTimeout:       new(20 * time.Second),
	})
	if err != nil {
		return nil, err
	}
	if err := hub.Watch(ctx, mgr.GetCache(), hub.KindsIn(scheme)); err != nil {
		return nil, err
	}
	for _, watch := range watches {
		if err := mgr.Add(watch); err != nil {
			return nil, err
		}
	}
	if err := mgr.AddHealthzCheck("ping", healthz.Ping); err != nil {
		return nil, err
	}
	return mgr, mgr.AddReadyzCheck("caches", cachesFilled(mgr))
}

func (c *Config) metricsOptions() metricsserver.Options {
	options := metricsserver.Options{
		BindAddress:   c.metricsAddress,
		SecureServing: c.metricsSecure,
		CertDir:       c.certDir,
		CertName:      c.certName,
		KeyName:       c.keyName,
	}
	if c.metricsSecure {
		options.FilterProvider = filters.WithAuthenticationAndAuthorization
	}
	if !c.http2 {
		options.TLSOpts = append(options.TLSOpts, func(config *tls.Config) { config.NextProtos = []string{"http/1.1"} })
	}
	return options
}

func cachesFilled(mgr manager.Manager) healthz.Checker {
	return func(req *http.Request) error {
		ctx, cancel := context.WithTimeout(req.Context(), 500*time.Millisecond)
		defer cancel()
		if !mgr.GetCache().WaitForCacheSync(ctx) {
			return errors.New("the caches are not filled yet")
		}
		return nil
	}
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
