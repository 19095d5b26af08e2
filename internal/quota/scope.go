package quota

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/problem"
)

// scope is a quota with the namespaces that it covers.
type scope struct {
	quota      *v1alpha1.PoolQuota
	namespaces []string
	// invalid says why it covers none.
	invalid error
}

// scopes returns this installation's quotas as the cache has them, by name. There are none if the process does not follow quotas.
func scopes(ctx context.Context, clients *hub.Clients) ([]scope, error) {
	if !clients.FollowsQuotas() {
		return nil, nil
	}
	var quotas v1alpha1.PoolQuotaList
	if err := clients.Cache.List(ctx, &quotas); err != nil {
		return nil, err
	}
	slices.SortFunc(quotas.Items, func(a, b v1alpha1.PoolQuota) int { return cmp.Compare(a.Name, b.Name) })
	var all []scope
	for i := range quotas.Items {
		found, err := scopeOf(ctx, clients, &quotas.Items[i])
		if err != nil {
			return nil, err
		}
		// A quota for other namespaces belongs to another installation, whose entries this one would drop.
		isOthers := len(clients.Namespaces) > 0 && len(found.namespaces) == 0 && found.invalid == nil
		if !isOthers {
			all = append(all, found)
		}
	}
	return all, nil
}

// covering returns the quotas of a namespace.
func covering(ctx context.Context, clients *hub.Clients, namespace string) ([]scope, error) {
	all, err := scopes(ctx, clients)
	return slices.DeleteFunc(all, func(s scope) bool { return !slices.Contains(s.namespaces, namespace) }), err
}

func scopeOf(ctx context.Context, clients *hub.Clients, quota *v1alpha1.PoolQuota) (scope, error) {
	names := sets.New[string]()
	for _, typed := range quota.Spec.Namespaces {
		names.Insert(strings.ToLower(strings.TrimSpace(typed)))
	}
	if quota.Spec.NamespaceSelector != nil {
		selector, err := metav1.LabelSelectorAsSelector(quota.Spec.NamespaceSelector)
		if err != nil {
			return scope{quota: quota, invalid: problem.Config("InvalidSelector", "spec.namespaceSelector: %w; until it is corrected the quota limits nothing", err)}, nil
		}
		var selected corev1.NamespaceList
		if err := clients.Cache.List(ctx, &selected, client.MatchingLabelsSelector{Selector: selector}); err != nil {
			return scope{}, err
		}
		if len(selected.Items) == 0 {
			return scope{quota: quota, invalid: problem.Config("NoNamespaces",
				"spec.namespaceSelector (%s) selects no namespace, so the quota limits nothing; correct it, or label the namespaces", selector)}, nil
		}
		for i := range selected.Items {
			names.Insert(selected.Items[i].Name)
		}
	}
	// To a list, no name means every namespace.
	names.Delete("")
	if len(clients.Namespaces) > 0 {
		names = names.Intersection(sets.New(clients.Namespaces...))
	}
	return scope{quota: quota, namespaces: sets.List(names)}, nil
}
