package hub

import (
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// AddQuotas registers PoolQuotas. A process follows them only if its scheme has them.
func AddQuotas(scheme *runtime.Scheme) {
	scheme.AddKnownTypes(v1alpha1.GroupVersion, &v1alpha1.PoolQuota{}, &v1alpha1.PoolQuotaList{})
}

// FollowsQuotas reports whether AddQuotas was called for the clients' scheme.
func (c *Clients) FollowsQuotas() bool {
	return c.Live.Scheme().Recognizes(v1alpha1.GroupVersion.WithKind("PoolQuota"))
}
