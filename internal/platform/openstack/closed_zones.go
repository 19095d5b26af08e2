package openstack

import (
	"context"
	"slices"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
)

// siteFor is site for a creation. The pool's site leaves out a zone that is cordoned or draining, but a server that
// was begun there before must still be finished, so that zone is then looked up alone.
func (p *project) siteFor(ctx context.Context, zone string) (*site, error) {
	domains := p.spec.OpenStack.FailureDomains
	i := slices.IndexFunc(domains, func(domain v1alpha1.OpenStackFailureDomain) bool { return domain.Name == zone })
	if i < 0 || !hub.IsClosed(domains[i].State) {
		return p.site(ctx)
	}
	reopened := domains[i]
	reopened.State = v1alpha1.DomainActive
	alone := &project{cloud: p.cloud, pool: p.pool, spec: p.spec.DeepCopy()}
	alone.spec.OpenStack.FailureDomains = []v1alpha1.OpenStackFailureDomain{reopened}
	return alone.site(ctx)
}
