package plan

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// rebalance makes nodes of the fullest failure domains due, until no domain has two more than one that can take a VM.
func (p *planner) rebalance(staying []int) {
	// Until each Machine has its host, it is not known where its node will be.
	settled := p.rollout.vacancies == 0 && p.out.Counts.AgentMachinesWithoutAgent == 0
	if !p.Policy.Rebalance || !settled {
		return
	}
	active := p.activeDomains()
	takers := slices.DeleteFunc(slices.Clone(active), func(domain string) bool { return !p.takesNodes(domain) })
	nodes := map[string]int{}
	for _, i := range staying {
		nodes[p.VMs[i].Domain]++
	}
	movable := slices.DeleteFunc(staying, func(i int) bool {
		vm := &p.VMs[i]
		return !vm.Machine.Installed || vm.Exemption(v1alpha1.CauseRebalance) != "" || !slices.Contains(active, vm.Domain)
	})
	for len(movable) > 0 {
		leaver := slices.MinFunc(movable, func(a, b int) int {
			first, second := &p.VMs[a], &p.VMs[b]
			return cmp.Or(nodes[second.Domain]-nodes[first.Domain], first.CreatedAt.Compare(second.CreatedAt), cmp.Compare(first.Name, second.Name))
		})
		from := p.VMs[leaver].Domain
		isNoEmptier := func(domain string) bool { return nodes[from]-nodes[domain] < 2 }
		emptier := slices.DeleteFunc(slices.Clone(takers), isNoEmptier)
		if len(emptier) == 0 {
			p.rollout.unfillable = slices.DeleteFunc(active, isNoEmptier)
			return
		}
		to := slices.MinFunc(emptier, func(a, b string) int { return nodes[a] - nodes[b] })
		nodes[from]--
		nodes[to]++
		movable = slices.DeleteFunc(movable, func(i int) bool { return i == leaver })
		p.rollout.due = append(p.rollout.due, retirement{leaver, v1alpha1.CauseRebalance})
		p.rollout.receivers = append(p.rollout.receivers, to)
	}
}

// takesNodes reports whether a domain has an unbound VM, or is likely to get one.
func (p *planner) takesNodes(domain string) bool {
	if slices.ContainsFunc(p.out.FailedDomains, func(failed v1alpha1.FailedDomain) bool { return failed.Name == domain }) {
		return false
	}
	hasVM := p.count(func(vm *VM, state State) bool { return vm.Domain == domain && state.Unbound() }) > 0
	return hasVM || !p.Slots.exhaustedIn([]string{domain})
}

// trackFailedDomains remembers where a VM has failed. A replacement that fails there is made in the domain that it
// was to relieve, so trying again by the clock would replace one healthy node after another for nothing.
func (p *planner) trackFailedDomains() {
	if !p.Policy.Rebalance {
		return
	}
	failures := map[string]metav1.Time{}
	for _, failed := range p.FailedDomains {
		failures[failed.Name] = failed.At
	}
	for _, i := range p.vmsWhere(justFailed) {
		failures[p.VMs[i].Domain] = metav1.NewTime(p.storedNow())
	}
	for _, domain := range p.activeDomains() {
		at, hasFailed := failures[domain]
		recovered := func(vm *VM, state State) bool {
			return vm.Domain == domain && vm.CreatedAt.After(at.Time) && (state.Phase == v1alpha1.PhaseAvailable || isBound(vm, state))
		}
		if hasFailed && p.count(recovered) == 0 {
			p.out.FailedDomains = append(p.out.FailedDomains, v1alpha1.FailedDomain{Name: domain, At: at})
		}
	}
}
