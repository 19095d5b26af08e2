package vsphere

import (
	"slices"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/problem"
)

func isOpen(p *Placement) bool { return !p.closed }

// placeClosed stands in for a failure domain that is cordoned or draining. It notes no problem and makes no call,
// because what the domain names may be broken or gone. Only its networks matter, for the addresses of its VMs.
func (r *resolver) placeClosed(shared Placement, domain domainSpec) *Placement {
	p := &shared
	p.Domain = domain.Name
	p.closed = true
	p.isoStore = nil
	p.outage = problem.Config("FailureDomainClosed", "spec.vsphere.failureDomains[%d] is %s and gets no new VMs; set its state to Active",
		domain.index, domain.State)

	quiet := &resolver{session: r.session, inv: r.inv, spec: r.spec, dc: r.dc}
	field, value := domain.setting("resourcePool", domain.ResourcePool, r.spec.VSphere.ResourcePool)
	quiet.findPool(p, field, value)
	quiet.findNetworks(p, domain)
	// A network's place in the list is its adapter, so a list with a gap is of no use.
	if len(p.networks) <= len(r.spec.Template.AdditionalNetworks) {
		p.networks = nil
	}
	return p
}

// orRecorded gives a closed domain whose networks are not found those that it last had, so that its slots stay as they are.
func orRecorded(found, recorded []v1alpha1.DomainNetworks) []v1alpha1.DomainNetworks {
	for i, domain := range found {
		earlier := slices.IndexFunc(recorded, func(other v1alpha1.DomainNetworks) bool { return other.Domain == domain.Domain })
		if len(domain.Networks) == 0 && earlier >= 0 {
			found[i].Networks = slices.Clone(recorded[earlier].Networks)
		}
	}
	return found
}
