package hub

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/poolforge/poolforge/internal/problem"
)

// ReasonNamespaceNotGranted is the problem of a pool that needs a namespace which Poolforge may not read or does not watch.
const ReasonNamespaceNotGranted = "NamespaceNotGranted"

const grantRemedy = "the hub's administrator must see that it exists, list it in the chart's watchNamespaces and run helm upgrade"

// RequireWatched says what to do about a namespace that is not among those watched, where none means all. holds is
// what the pool has there.
func RequireWatched(watched []string, namespace, holds string) error {
	if len(watched) == 0 || slices.Contains(watched, namespace) {
		return nil
	}
	return problem.Config(ReasonNamespaceNotGranted, "the namespace %s, which holds %s, is not granted to Poolforge; %s", namespace, holds, grantRemedy)
}

// Confined is the client of an account that has Roles in some namespaces and no ClusterRole. It lists "all namespaces"
// by listing each of those, and explains a read that is forbidden.
type Confined struct {
	client.Client
	Namespaces []string
}

// Get asks even outside the namespaces, because a Secret may be granted by itself.
func (c Confined) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	err := c.Client.Get(ctx, key, object, options...)
	if _, isSecret := object.(*corev1.Secret); isSecret && apierrors.IsForbidden(err) {
		return problem.Config(ReasonNamespaceNotGranted, "Poolforge may read no Secret in the namespace %s (%w); move the Secret, or have the hub's "+
			"administrator list that namespace in the chart's rbac.secretNamespaces, which defaults to watchNamespaces", key.Namespace, err)
	}
	return explainForbidden(err, key.Namespace)
}

// List gives a list of several namespaces no resourceVersion, because it has none.
func (c Confined) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if namespace := new(client.ListOptions).ApplyOptions(options).Namespace; namespace != "" {
		return explainForbidden(c.Client.List(ctx, list, options...), namespace)
	}
	namespaced, err := c.holdsNamespaced(list)
	if err != nil {
		return err
	}
	if !namespaced {
		return c.Client.List(ctx, list, options...)
	}
	var all []runtime.Object
	for _, namespace := range c.Namespaces {
		part := list.DeepCopyObject().(client.ObjectList)
		if err := c.Client.List(ctx, part, append(slices.Clone(options), client.InNamespace(namespace))...); err != nil {
			return explainForbidden(err, namespace)
		}
		items, err := meta.ExtractList(part)
		if err != nil {
			return err
		}
		all = append(all, items...)
	}
	return meta.SetList(list, all)
}

func (c Confined) holdsNamespaced(list client.ObjectList) (bool, error) {
	kind, err := c.GroupVersionKindFor(list)
	if err != nil {
		return false, err
	}
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	return apiutil.IsGVKNamespaced(kind, c.RESTMapper())
}

func explainForbidden(err error, namespace string) error {
	if namespace == "" || !apierrors.IsForbidden(err) {
		return err
	}
	return problem.Config(ReasonNamespaceNotGranted, "the namespace %s is not granted to Poolforge (%w); %s", namespace, err, grantRemedy)
}
