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
	movable := p.movableByDomain(staying)
	for {
		givers := slices.DeleteFunc(slices.Clone(active), func(domain string) bool { return len(movable[domain]) == 0 })
		if len(givers) == 0 {
			return
		}
		byNodes := func(a, b string) int { return nodes[a] - nodes[b] }
		from := slices.MaxFunc(givers, byNodes)
		isNoEmptier := func(domain string) bool { return nodes[from]-nodes[domain] < 2 }
		emptier := slices.DeleteFunc(slices.Clone(takers), isNoEmptier)
		if len(emptier) == 0 {
			p.rollout.unfillable = slices.DeleteFunc(active, isNoEmptier)
			return
		}
		to := slices.MinFunc(emptier, byNodes)
		nodes[from]--
		nodes[to]++
		p.rollout.due = append(p.rollout.due, retirement{movable[from][0], v1alpha1.CauseRebalance})
		movable[from] = movable[from][1:]
		if !slices.Contains(p.rollout.receivers, to) {
			p.rollout.receivers = append(p.rollout.receivers, to)
		}
	}
}

// movableByDomain has those of the nodes that a rebalancing may retire, the oldest first.
func (p *planner) movableByDomain(nodes []int) map[string][]int {
	oldestFirst := slices.SortedFunc(slices.Values(nodes), func(a, b int) int {
		return cmp.Or(p.VMs[a].CreatedAt.Compare(p.VMs[b].CreatedAt), cmp.Compare(p.VMs[a].Name, p.VMs[b].Name))
	})
	movable := map[string][]int{}
	for _, i := range oldestFirst {
		vm := &p.VMs[i]
		if vm.Machine.Installed && vm.Exemption(v1alpha1.CauseRebalance) == "" {
			movable[vm.Domain] = append(movable[vm.Domain], i)
		}
	}
	return movable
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
