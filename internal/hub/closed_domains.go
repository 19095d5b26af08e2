package hub

import (
	"slices"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// IsClosed reports whether a failure domain in that state gets no new VMs.
func IsClosed(state v1alpha1.DomainState) bool {
	return state == v1alpha1.DomainCordoned || state == v1alpha1.DomainDraining
}

// addDomain enters a failure domain in its state.
func (s *PoolSpec) addDomain(name string, state v1alpha1.DomainState) {
	s.Domains = append(s.Domains, name)
	switch state {
	case v1alpha1.DomainCordoned:
		s.Cordoned = append(s.Cordoned, name)
	case v1alpha1.DomainDraining:
		s.Draining = append(s.Draining, name)
	}
}

// ActiveDomains are the failure domains that get new VMs.
func (p *Pool) ActiveDomains() []string {
	return slices.DeleteFunc(slices.Clone(p.Spec.Domains), func(name string) bool {
		return slices.Contains(p.Spec.Cordoned, name) || slices.Contains(p.Spec.Draining, name)
	})
}

// AllDomainsClosed reports whether the pool has no place for a new VM, and so no use for a new ISO.
func (p *Pool) AllDomainsClosed() bool { return len(p.ActiveDomains()) == 0 }

// ActiveZones is Zones without those that are cordoned or draining.
func ActiveZones(spec *v1alpha1.OpenStackAgentPoolSpec) []Zone {
	return slices.DeleteFunc(Zones(spec), func(zone Zone) bool { return IsClosed(zone.State) })
}

// HasOwnISODatastores reports whether any failure domain of a vSphere pool names an ISO datastore.
func HasOwnISODatastores(spec *v1alpha1.VsphereAgentPoolSpec) bool {
	return slices.ContainsFunc(spec.VSphere.FailureDomains, func(domain v1alpha1.FailureDomain) bool { return domain.ISODatastore != "" })
}
