package cli

import (
	"errors"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolforge/poolforge/internal/hub"
)

// hubAccess is kubectl's flags, and after connect the way to the hub.
type hubAccess struct {
	kubeFlags     genericclioptions.ConfigFlags
	allNamespaces bool
	// requestTimeout is not left to kubeFlags, where a timeout keeps a pod from using its own account.
	requestTimeout time.Duration

	config    *rest.Config
	client    client.WithWatch
	namespace string
}

func (h *hubAccess) bind(cmd *cobra.Command) {
	// ConfigFlags adds a flag for each field that is set.
	h.kubeFlags.KubeConfig = new("")
	h.kubeFlags.Context = new("")
	h.kubeFlags.Namespace = new("")
	h.kubeFlags.AddFlags(cmd.Flags())
	cmd.Flags().DurationVar(&h.requestTimeout, "request-timeout", 30*time.Second, "How long one request to the API server may take")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("context", h.completeContext))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("namespace", h.completeNamespace))
}

func (h *hubAccess) bindAllNamespaces(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&h.allNamespaces, "all-namespaces", "A", false, "Look at the pools of every namespace")
}

func (h *hubAccess) connect() error {
	log.SetLogger(logr.Discard())
	if err := h.loadKubeconfig(); err != nil {
		return exitError{error: err, code: exitUsage}
	}
	scheme, err := hub.NewScheme(h.config)
	if err != nil {
		return hubError(err)
	}
	h.client, err = client.NewWithWatch(h.config, client.Options{Scheme: scheme})
	return hubError(err)
}

var errNoCluster = errors.New("no cluster is configured; set KUBECONFIG or --kubeconfig")

// loadKubeconfig sets the configuration and the namespace. It sends no request.
func (h *hubAccess) loadKubeconfig() error {
	config, err := h.kubeFlags.ToRESTConfig()
	if err != nil {
		return err
	}
	if h.isFallback(config.Host) {
		return errNoCluster
	}
	// The API server's own fairness does the limiting.
	config.QPS = -1
	config.Timeout = h.requestTimeout
	h.config = config
	h.namespace, _, err = h.kubeFlags.ToRawKubeConfigLoader().Namespace()
	return err
}

// isFallback reports whether a server is only the one on localhost that kubectl tries when none is configured.
func (h *hubAccess) isFallback(server string) bool {
	if server != clientcmd.ClusterDefaults.Server {
		return false
	}
	for _, cluster := range h.kubeconfig().Clusters {
		if cluster.Server == server {
			return false
		}
	}
	return true
}

// kubeconfig is empty if it cannot be read.
func (h *hubAccess) kubeconfig() clientcmdapi.Config {
	config, _ := h.kubeFlags.ToRawKubeConfigLoader().RawConfig()
	return config
}

func (h *hubAccess) scope() client.InNamespace {
	if h.allNamespaces {
		return ""
	}
	return client.InNamespace(h.namespace)
}
