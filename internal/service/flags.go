package service

import (
	"errors"
	"flag"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/poolforge/poolforge/internal/allow"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/worker"
	"github.com/poolforge/poolforge/workflows"
)

// Config says which parts run, and how.
type Config struct {
	Starter, Worker bool

	kubeconfig      string
	taskQueue       string
	namespaces      []string
	namespacedRoles bool
	quotas          bool
	systemNamespace string
	leaderElect     bool
	leaseNamespace  string

	probeAddress   string
	pprofAddress   string
	metricsAddress string
	metricsSecure  bool
	http2          bool
	certDir        string
	certName       string
	keyName        string

	log     zap.Options
	worker  worker.Options
	allowed allow.Lists
}

// Bind adds the flags of the parts that run.
func (c *Config) Bind(f *pflag.FlagSet) {
	f.StringVar(&c.kubeconfig, "kubeconfig", "", "Path to a kubeconfig; defaults to $KUBECONFIG, then ~/.kube/config, then the pod's account")
	f.StringVar(&c.taskQueue, "task-queue", workflows.DefaultTaskQueue, "Temporal task queue; others take its name with -vsphere, -openstack and -iso")
	f.StringVar(&c.systemNamespace, "system-namespace", "", "Namespace for Leases; defaults to the pod's or the kubeconfig's")
	f.StringSliceVar(&c.namespaces, "watch-namespaces", nil, "Namespaces of the pools, their Agents and their Machines; defaults to all")
	f.BoolVar(&c.namespacedRoles, "namespaced-roles", false, "The account has Roles in --watch-namespaces and --system-namespace, and no rights elsewhere")
	f.BoolVar(&c.leaderElect, "leader-elect", false, "Run the starter only while holding the Lease "+leaseName)
	f.StringVar(&c.leaseNamespace, "leader-election-namespace", "", "Namespace of that Lease; defaults to --system-namespace")
	f.StringVar(&c.probeAddress, "health-probe-bind-address", ":8081", "Address of /healthz and /readyz; 0 turns them off")
	f.StringVar(&c.metricsAddress, "metrics-bind-address", "0", "Address of /metrics; 0 turns it off")
	f.StringVar(&c.pprofAddress, "pprof-bind-address", "0", "Address of /debug/pprof, which has no authentication; 0 turns it off")
	f.BoolVar(&c.metricsSecure, "metrics-secure", true, "Serve metrics over HTTPS, to authorized clients only")
	f.StringVar(&c.certDir, "metrics-cert-path", "", "Directory of the metrics certificate; without one it is self-signed")
	f.StringVar(&c.certName, "metrics-cert-name", "tls.crt", "File name of the metrics certificate")
	f.StringVar(&c.keyName, "metrics-cert-key", "tls.key", "File name of the metrics key")
	f.BoolVar(&c.http2, "enable-http2", false, "Allow HTTP/2 on the metrics endpoint")
	logFlags := flag.NewFlagSet("", flag.ContinueOnError)
	c.log.BindFlags(logFlags)
	f.AddGoFlagSet(logFlags)
	if c.Worker {
		bindWorker(f, &c.worker)
		f.BoolVar(&c.quotas, "quotas", true, "Follow PoolQuotas, which takes cluster-wide rights to read them and Namespaces")
		c.allowed.Bind(f)
		c.worker.ImageHosts = c.allowed.ImageHosts
	}
}

func bindWorker(f *pflag.FlagSet, w *worker.Options) {
	f.BoolVar(&w.DisableDeletions, "disable-deletions", false, "Destroy no VM, and delete no Agent, Machine or ISO")
	f.BoolVar(&w.AllowCrossNamespaceSecrets, "allow-cross-namespace-secrets", false, "Let any pool use a Secret in any namespace")
	f.StringVar(&w.HubID, "hub-id", "", "Name of this hub in VM markers, DRS rules and server groups; defaults to the one that a pool has, then to a generated one")
	f.StringVar(&w.ISOCAFile, "iso-ca-file", "", "PEM file of CAs to trust for the image service, beside the system's")
	f.StringVar(&w.ScratchDir, "scratch-dir", "", "Directory for ISOs in transit; defaults to the system's temporary one")
	f.IntVar(&w.VSphereConcurrency, "vsphere-concurrency", 32, "VM operations at once on each vCenter, for this worker")
	f.IntVar(&w.OpenStackConcurrency, "openstack-concurrency", 32, "VM operations at once in each OpenStack project, for this worker")
	f.DurationVar(&w.VSphereCheckInterval, "vsphere-check-interval", 75*time.Second, "How often all of a healthy pool's VMs are read again, on either platform, beside the watch of their changes")
}

func (c *Config) validate() error {
	switch {
	case c.taskQueue == "":
		return errors.New("--task-queue must not be empty")
	case c.namespacedRoles && len(c.namespaces) == 0:
		return errors.New("--namespaced-roles needs --watch-namespaces")
	case c.Worker && c.worker.VSphereConcurrency < 1:
		return errors.New("--vsphere-concurrency must be at least 1")
	case c.Worker && c.worker.OpenStackConcurrency < 1:
		return errors.New("--openstack-concurrency must be at least 1")
	case c.Worker && c.worker.VSphereCheckInterval < time.Second:
		return errors.New("--vsphere-check-interval must be at least 1s")
	}
	return validateHubID(c.worker.HubID)
}

func validateHubID(id string) error {
	if id == "" {
		return nil
	}
	if err := hub.CheckID(id); err != nil {
		return fmt.Errorf("--hub-id %q cannot name a hub: %w", id, err)
	}
	return nil
}
