package plan

import (
	"slices"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// isActive reports whether a failure domain is meant to get new VMs.
func (p *planner) isActive(domain string) bool {
	return !slices.Contains(p.Policy.Cordoned, domain) && !slices.Contains(p.Policy.Draining, domain)
}

func (p *planner) isDraining(vm *VM) bool { return slices.Contains(p.Policy.Draining, vm.Domain) }

func (p *planner) activeDomains() []string {
	var names []string
	for _, domain := range p.Policy.Domains {
		if p.isActive(domain.Name) {
			names = append(names, domain.Name)
		}
	}
	return names
}

func (p *planner) isFull(domain string) bool {
	return slices.ContainsFunc(p.out.FullDomains, func(full v1alpha1.FullDomain) bool { return full.Name == domain })
}

// openDomains are those in which a VM can be made now.
func (p *planner) openDomains() []string { return slices.DeleteFunc(p.activeDomains(), p.isFull) }

// whyNoDomain is the cause and the remedy if no domain is open.
func (p *planner) whyNoDomain() Finding {
	if len(p.activeDomains()) == 0 {
		return Finding{reasonCordoned, "every failure domain is cordoned or draining; make one Active, or add a domain"}
	}
	return Finding{"InsufficientCapacity", "every failure domain is out of capacity; free some, or add a domain"}
}

const reasonCordoned = "DomainCordoned"

// hasAnotherDomain reports whether a VM that cannot be made where it is can be given up for one elsewhere.
func (p *planner) hasAnotherDomain(vm *VM) bool {
	return slices.ContainsFunc(p.activeDomains(), func(domain string) bool { return domain != vm.Domain })
}

// cordonedOff reports whether a VM has yet to be made, in a domain that takes no more.
func (p *planner) cordonedOff(vm *VM, state State) bool {
	return state.Unbound() && vm.Stage == Pending && !p.isActive(vm.Domain)
}

// leaveCordonedDomains gives up the records that were meant for such a domain. A person's waits where it is.
func (p *planner) leaveCordonedDomains() {
	unmade := p.vmsWhere(p.cordonedOff)
	p.release(unmade, len(unmade))
	for _, i := range p.vmsWhere(p.cordonedOff) {
		p.heldBack = append(p.heldBack, i)
		p.out.States[i] = alarm(v1alpha1.PhaseProvisioning, Finding{reasonCordoned, "the failure domain " + p.VMs[i].Domain +
			" takes no new VMs; make it Active, or name another in the annotation " + v1alpha1.AnnotationFailureDomain})
	}
}
