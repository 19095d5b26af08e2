package hub

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	hypershift "github.com/openshift/hypershift/api/hypershift/v1beta1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// AgentVersion is the API of Agents and InfraEnvs.
var AgentVersion = schema.GroupVersion{Group: "agent-install.openshift.io", Version: "v1beta1"}

var providerVersion = schema.GroupVersion{Group: "capi-provider.agent-install.openshift.io", Version: "v1beta1"}

// Clients are the two ways to the API server.
type Clients struct {
	// Cache has the indexes of AddIndexes. Its objects are shared: copy one to change it. The commands have none.
	Cache client.Reader
	// Live reads past the cache, and writes.
	Live client.Client
	// Namespaces are those in the cache; empty means all.
	Namespaces []string
	// NamespacedRoles says that the account has no rights outside those namespaces.
	NamespacedRoles bool
	// IDNamespace stands in for kube-system in GenerateID, for an account that may not read that.
	IDNamespace string
}

func (c *Clients) watches(namespace string) bool {
	return len(c.Namespaces) == 0 || slices.Contains(c.Namespaces, namespace)
}

// NewScheme registers all that Poolforge reads, with Machines at the newest version that the hub serves, and only
// the kinds of pool that it has.
func NewScheme(config *rest.Config) (*runtime.Scheme, error) {
	api, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	machineVersion, err := clusterAPIVersion(api, "cluster.x-k8s.io", "machines")
	if err != nil {
		return nil, err
	}
	ipamVersion, err := clusterAPIVersion(api, IPAMGroup, "ipaddressclaims")
	if err != nil {
		return nil, err
	}
	kinds, err := ServedKinds(api)
	if err != nil {
		return nil, err
	}
	// With none served, the first use of one says which CRD is missing.
	if len(kinds) == 0 {
		kinds = Kinds
	}
	scheme, err := SchemeFor(machineVersion, kinds)
	AddIPAM(scheme, ipamVersion)
	return scheme, err
}

// clusterAPIVersion is v1beta2 if the hub serves the resource at that, and otherwise v1beta1.
func clusterAPIVersion(api discovery.ServerResourcesInterface, group, resource string) (schema.GroupVersion, error) {
	version := schema.GroupVersion{Group: group, Version: "v1beta2"}
	served, err := api.ServerResourcesForGroupVersion(version.String())
	if err != nil && !apierrors.IsNotFound(err) {
		return version, fmt.Errorf("asking the API server for its version of %s: %w", resource, err)
	}
	if err != nil || !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == resource }) {
		version.Version = "v1beta1"
	}
	return version, nil
}

// IPAMGroup is the API group of IPAddressClaims. Only a pool with a poolRef needs the hub to serve it.
const IPAMGroup = "ipam.cluster.x-k8s.io"

// AddIPAM registers IPAddressClaims and IPAddresses at a version.
func AddIPAM(s *runtime.Scheme, version schema.GroupVersion) {
	s.AddKnownTypes(version, &IPAddressClaim{}, &IPAddressClaimList{}, &IPAddress{}, &IPAddressList{})
	metav1.AddToGroupVersion(s, version)
}

// SchemeFor registers all that Poolforge reads, with Machines at a given version and those kinds of pool.
func SchemeFor(machineVersion schema.GroupVersion, kinds []*Kind) (*runtime.Scheme, error) {
	s := runtime.NewScheme()
	s.AddKnownTypes(AgentVersion, &Agent{}, &AgentList{}, &InfraEnv{}, &InfraEnvList{}, &NMStateConfig{}, &NMStateConfigList{})
	s.AddKnownTypes(providerVersion, &AgentMachine{}, &AgentMachineList{})
	s.AddKnownTypes(machineVersion, &Machine{}, &MachineList{})
	for _, kind := range kinds {
		kind.addToScheme(s)
	}
	for _, version := range []schema.GroupVersion{AgentVersion, providerVersion, machineVersion, v1alpha1.GroupVersion} {
		metav1.AddToGroupVersion(s, version)
	}
	return s, errors.Join(hypershift.AddToScheme(s), corev1.AddToScheme(s), coordinationv1.AddToScheme(s))
}

// CacheOptions strips what is cached to the fields that are read.
func CacheOptions(namespaces []string) cache.Options {
	options := cache.Options{DefaultTransform: strip, DefaultUnsafeDisableDeepCopy: new(true)}
	if len(namespaces) > 0 {
		options.DefaultNamespaces = map[string]cache.Config{}
		for _, namespace := range namespaces {
			options.DefaultNamespaces[namespace] = cache.Config{}
		}
	}
	return options
}

func strip(in any) (any, error) {
	if object, ok := in.(client.Object); ok {
		object.SetManagedFields(nil)
		delete(object.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	}
	switch object := in.(type) {
	case *Agent:
		delete(object.Annotations, annotationInventory)
		delete(object.Annotations, annotationValidations)
		for category, checks := range object.Status.ValidationsInfo {
			object.Status.ValidationsInfo[category] = slices.Clone(slices.DeleteFunc(checks, func(v Validation) bool { return !v.failed() }))
		}
	case *Machine:
		object.Status.Conditions = slices.Clone(slices.DeleteFunc(object.Status.Conditions, func(c Condition) bool {
			return !strings.HasPrefix(c.Type, "Node") && c.Type != conditionDeleting && c.Type != conditionHookSucceeded
		}))
	case *hypershift.NodePool:
		object.Status = hypershift.NodePoolStatus{Replicas: object.Status.Replicas}
	case *hypershift.HostedCluster:
		object.Spec = hypershift.HostedClusterSpec{
			PausedUntil: object.Spec.PausedUntil, Platform: hypershift.PlatformSpec{Agent: object.Spec.Platform.Agent},
		}
		object.Status = hypershift.HostedClusterStatus{}
	case *v1alpha1.VsphereAgentPool:
		stripPool(&object.Status)
	case *v1alpha1.OpenStackAgentPool:
		stripPool(&object.Status)
	}
	return in, nil
}

func stripPool(status *PoolStatus) {
	status.OwnedVMs = nil
	status.PlannedActions = nil
	status.DemandHistory = nil
}

// Watch starts caching every kind that any pool needs, and adds the indexes. NMStateConfigs are cached from their first read.
func Watch(ctx context.Context, c cache.Cache, kinds []*Kind) error {
	errs := []error{AddIndexes(ctx, c, kinds)}
	for _, kind := range []client.Object{&InfraEnv{}, &hypershift.NodePool{}, &hypershift.HostedCluster{}} {
		_, err := c.GetInformer(ctx, kind)
		errs = append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("%w; Poolforge needs its own CRDs (poolforge crds) and those of HyperShift, "+
			"Cluster API, the agent provider and assisted-service", err)
	}
	return nil
}
