package hub

import (
	"slices"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// IsClosed reports whether a failure domain in that state gets no new VMs.
func IsClosed(state v1alpha1.DomainState) bool {
	return state == v1alpha1.DomainCordoned || state == v1alpha1.DomainDraining
}

// UnclosedDomains returns the names of the pool's failure domains that are neither cordoned nor draining.
func (p *Pool) UnclosedDomains() []string {
	var names []string
	switch pool := p.Object.(type) {
	case *v1alpha1.VsphereAgentPool:
		for _, domain := range FailureDomains(&pool.Spec) {
			if !IsClosed(domain.State) {
				names = append(names, domain.Name)
			}
		}
	case *v1alpha1.OpenStackAgentPool:
		for _, zone := range UnclosedZones(&pool.Spec) {
			names = append(names, zone.Name)
		}
	}
	return names
}

// AllDomainsClosed reports whether the pool has no place for a new VM, and so no use for a new ISO.
func (p *Pool) AllDomainsClosed() bool { return len(p.UnclosedDomains()) == 0 }

// UnclosedZones is Zones without those that are cordoned or draining.
func UnclosedZones(spec *v1alpha1.OpenStackAgentPoolSpec) []Zone {
	return slices.DeleteFunc(Zones(spec), func(zone Zone) bool {
		return slices.ContainsFunc(spec.OpenStack.FailureDomains, func(domain v1alpha1.OpenStackFailureDomain) bool {
			return domain.Name == zone.Name && IsClosed(domain.State)
		})
	})
}

// HasOwnISODatastores reports whether any failure domain of a vSphere pool names an ISO datastore.
func HasOwnISODatastores(spec *v1alpha1.VsphereAgentPoolSpec) bool {
	return slices.ContainsFunc(spec.VSphere.FailureDomains, func(domain v1alpha1.FailureDomain) bool { return domain.ISODatastore != "" })
}
