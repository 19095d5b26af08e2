package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/preflight"
)

// kube is kubectl's flags, and after connect the way to the hub.
type kube struct {
	kubeconfig     string
	overrides      clientcmd.ConfigOverrides
	allNamespaces  bool
	requestTimeout time.Duration

	config    *rest.Config
	client    client.WithWatch
	namespace string
}

func (k *kube) bind(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringVar(&k.kubeconfig, "kubeconfig", "", "Path to a kubeconfig; defaults to $KUBECONFIG, then ~/.kube/config")
	f.StringVar(&k.overrides.CurrentContext, "context", "", "The kubeconfig's context to use")
	f.StringVarP(&k.overrides.Context.Namespace, "namespace", "n", "", "Namespace; defaults to the context's")
	f.DurationVar(&k.requestTimeout, "request-timeout", 30*time.Second, "How long one request to the API server may take")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		config, _ := k.loader().RawConfig() // an unreadable one has no contexts to offer
		return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
	}))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("namespace", func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		k.allNamespaces = true
		return k.offer(cmd.Context(), poolKind, typed, (*metav1.PartialObjectMetadata).GetNamespace)
	}))
}

func (k *kube) bindAllNamespaces(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&k.allNamespaces, "all-namespaces", "A", false, "Look at the pools of every namespace")
}

func (k *kube) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = k.kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &k.overrides)
}

func (k *kube) connect() error {
	log.SetLogger(logr.Discard())
	loader := k.loader()
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return exitf(exitUsage, "no cluster is configured; set KUBECONFIG or --kubeconfig")
	} else if err != nil {
		return exitError{err, exitUsage}
	}
	if k.namespace, _, err = loader.Namespace(); err != nil {
		return exitError{err, exitUsage}
	}
	config.QPS, config.Timeout = -1, k.requestTimeout
	k.config = config
	scheme, err := hub.NewScheme(config)
	if err == nil {
		k.client, err = client.NewWithWatch(config, client.Options{Scheme: scheme})
	}
	return hubError(err)
}

func (k *kube) scope() client.InNamespace {
	if k.allNamespaces {
		return ""
	}
	return client.InNamespace(k.namespace)
}

// bare accepts a name as `kubectl get -o name` prints it.
func bare(name string) string { return name[strings.LastIndex(name, "/")+1:] }

// pools returns the pools in scope: all, or those with the name that args holds.
func (k *kube) pools(ctx context.Context, args []string) (*v1alpha1.VsphereAgentPoolList, error) {
	var list v1alpha1.VsphereAgentPoolList
	options := []client.ListOption{k.scope()}
	if len(args) > 0 {
		options = append(options, client.MatchingFields{"metadata.name": bare(args[0])})
	}
	return &list, hubError(k.client.List(ctx, &list, options...))
}

// noPool says where no pool was found.
func (k *kube) noPool(args []string) error {
	what, where := "pool", "the namespace "+k.namespace
	if len(args) > 0 {
		what += " " + bare(args[0])
	}
	if k.allNamespaces {
		where = "any namespace"
	}
	return exitf(exitNotFound, "there is no %s in %s", what, where)
}

const (
	poolKind = preflight.PoolKind
	vmKind   = "VsphereAgent"
)

// names completes the first argument with the objects of a kind.
func (k *kube) names(kind string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return k.offer(cmd.Context(), kind, typed, (*metav1.PartialObjectMetadata).GetName)
	}
}

func (k *kube) offer(ctx context.Context, kind, typed string, word func(*metav1.PartialObjectMetadata) string) ([]string, cobra.ShellCompDirective) {
	k.requestTimeout = 5 * time.Second // a shell is waiting
	list := metadataList(kind)
	if k.connect() != nil || k.client.List(ctx, list, k.scope()) != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	var words []string
	for i := range list.Items {
		if w := word(&list.Items[i]); strings.HasPrefix(w, typed) {
			words = append(words, w)
		}
	}
	slices.Sort(words)
	return slices.Compact(words), cobra.ShellCompDirectiveNoFileComp
}

func metadataList(kind string) *metav1.PartialObjectMetadataList {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind + "List"))
	return list
}

// explain puts a condition into one line.
func explain(conditions []metav1.Condition, kind string) string {
	if c := meta.FindStatusCondition(conditions, kind); c != nil {
		return c.Reason + ": " + c.Message
	}
	return "no status yet; check that Poolforge is running"
}
