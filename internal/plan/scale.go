package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// maxCreates bounds one plan's new records, so that the first VMs of a large burst start early.
const maxCreates = 50

// templateChanged reports whether the VM was made from another template or placement. A VM with no
// hash has not been made yet, or has not been taken over yet.
func (p *planner) templateChanged(vm *VM) bool {
	return vm.TemplateHash != "" && !slices.Contains(p.Policy.Domains, Domain{vm.Domain, vm.TemplateHash})
}

func (p *planner) outdated(vm *VM) bool {
	return p.templateChanged(vm) || p.isoChanged(vm) || vm.Addressing.Changed
}

// isoChanged reports whether new VMs boot an ISO that differs from the VM's in more than NMStateConfigs.
func (p *planner) isoChanged(vm *VM) bool {
	if vm.ISOHash == "" || p.Policy.ISOHash == "" || vm.ISOHash == p.Policy.ISOHash {
		return false
	}
	return !FitsRecipe(vm.ISORecipe, p.Policy.ISORecipe)
}

// disposable reports whether an unbound VM may go just because it is not needed.
func (p *planner) disposable(vm *VM) bool {
	return vm.examined() && !vm.Manual && !p.holds(vm).Any(HoldRetained|HoldDeletionsDisabled|HoldUnproven)
}

// stale and fresh divide the unbound VMs that Machines can count on. One that could not be removed is not worth replacing.
func (p *planner) stale(vm *VM, s State) bool {
	return s.Unbound() && (p.outdated(vm) || (p.displaced(vm) && !vm.DoNotDisrupt)) && p.disposable(vm)
}

func (p *planner) fresh(vm *VM, s State) bool {
	return s.Unbound() && !p.stale(vm, s) && !p.waitsForPerson(vm)
}

func (p *planner) shrink() {
	p.out.Counts.OutdatedVMs = int32(p.count(func(vm *VM, s State) bool {
		return p.outdated(vm) && (s.Unbound() || s.Phase == v1alpha1.PhaseBound)
	}))
	if !p.DemandKnown {
		return
	}
	fresh := p.vmsWhere(p.fresh)
	stale := p.vmsWhere(p.stale)
	ready := p.count(func(vm *VM, s State) bool { return p.fresh(vm, s) && s.Phase == v1alpha1.PhaseAvailable })
	// An outdated VM stays until a usable new one stands in for it. That goes for a retired node's replacement too,
	// since an edit during the drain may be a broken one.
	standing := min(p.wanted+p.vmsForSuccessors(p.rollout.reserved), p.target)
	replaced := len(stale) - max(0, standing-ready)
	mayDoWithout := p.leaving() == 0 && p.forMachines() == 0
	// At the ceiling there is no room for the new one, so the old ones go one at a time.
	atRest := ready == len(fresh) && mayDoWithout
	if p.roomForNew() <= 0 && atRest && p.mayCreate() {
		replaced = max(replaced, 1)
	}
	// So do they if they hold the last devices. The next stays until the place of the one before is filled, unless
	// a node waits for its replacement.
	holdUpNode := len(p.rollout.batch) > 0 && (p.outOfDevices() || p.overQuota())
	holdDevices := len(stale)+ready >= standing && p.outOfDevices()
	if (holdUpNode || holdDevices) && mayDoWithout {
		replaced = max(replaced, 1)
	}
	// A Machine that has not said yet whether it waits may still want a VM.
	p.release(stale, replaced-p.undecided)
	kept := min(p.target+p.replacementsPutOff(), p.roomForUnbound())
	p.release(fresh, len(fresh)-kept-p.undecided)
	p.reclaimSlots(atRest)
}

func (p *planner) leaving() int {
	return p.count(func(_ *VM, s State) bool { return s.Phase == v1alpha1.PhaseReleased })
}

// release gives up n of the candidates: the least advanced first, and among equals from the fullest domain.
func (p *planner) release(candidates []int, n int) {
	candidates = slices.DeleteFunc(candidates, func(i int) bool {
		return !p.disposable(&p.VMs[i]) || (p.VMs[i].Agent != nil && p.out.Counts.AgentMachinesWithoutAgent > 0)
	})
	population := p.population()
	progress := func(i int) int {
		if p.out.States[i].Phase == v1alpha1.PhaseAvailable {
			return int(Started) + 1
		}
		if p.VMs[i].Unadmitted {
			return int(Unknown)
		}
		return int(p.VMs[i].Stage)
	}
	for ; n > 0 && len(candidates) > 0; n-- {
		pick := slices.MinFunc(candidates, func(a, b int) int {
			x, y := &p.VMs[a], &p.VMs[b]
			return cmp.Or(progress(a)-progress(b), population[y.Domain]-population[x.Domain],
				y.CreatedAt.Compare(x.CreatedAt), cmp.Compare(x.Name, y.Name))
		})
		candidates = slices.DeleteFunc(candidates, func(i int) bool { return i == pick })
		population[p.VMs[pick].Domain]--
		why := p.whyUnwanted(&p.VMs[pick])
		// A frozen pool only says what it would do, because the phase would commit it.
		if p.Policy.Frozen() {
			p.act(v1alpha1.ActionDeleteVM, p.VMs[pick].Name, why.Message)
			continue
		}
		p.out.States[pick] = State{Phase: v1alpha1.PhaseReleased, Finding: why}
	}
}

// whyUnwanted gives the cause for which an unbound VM goes.
func (p *planner) whyUnwanted(vm *VM) Finding {
	switch {
	case p.outdated(vm):
		return Finding{reasonOutdated, "the VM is outdated"}
	case vm.ReplaceRequested:
		return Finding{"Replaced", Because(v1alpha1.CauseRequested)}
	case p.isDraining(vm):
		return Finding{"Replaced", Because(v1alpha1.CauseDraining)}
	case p.displaced(vm):
		return Finding{"Replaced", Because(v1alpha1.CauseRebalance)}
	case vm.Stage == Pending && !p.isActive(vm.Domain):
		return Finding{reasonCordoned, "its failure domain takes no new VMs"}
	}
	return Finding{reasonSurplus, notNeeded}
}

// roomForUnbound is how many VMs the ceiling and the quota allow beside the nodes.
func (p *planner) roomForUnbound() int {
	return max(0, min(p.Policy.MaxSize-p.count(isBound), p.quotaShare.allowed))
}

// roomForNew is how many more they allow now.
func (p *planner) roomForNew() int { return min(p.Policy.MaxSize-len(p.VMs), p.roomInQuota()) }

// population counts the VMs that are here to stay, by failure domain.
func (p *planner) population() map[string]int {
	population := map[string]int{}
	for _, i := range p.vmsWhere(func(vm *VM, s State) bool { return p.fresh(vm, s) || s.Phase == v1alpha1.PhaseBound }) {
		population[p.VMs[i].Domain]++
	}
	return population
}

func (p *planner) backingOff() bool {
	return p.out.Backoff != nil && !p.reached(p.out.Backoff.RetryAt.Time)
}

func (p *planner) mayCreate() bool {
	return p.Blocked == "" && !p.backingOff() && len(p.openDomains()) > 0
}

// holdBackManual finds the hand-made records whose VMs would take the pool past its ceiling. The oldest come first.
func (p *planner) holdBackManual() {
	unmade := p.vmsWhere(func(vm *VM, state State) bool { return vm.Manual && vm.Stage == Pending && state.Unbound() })
	slices.SortStableFunc(unmade, func(a, b int) int { return p.VMs[a].CreatedAt.Compare(p.VMs[b].CreatedAt) })
	excess := min(len(unmade), len(p.VMs)-p.Policy.MaxSize)
	if excess <= 0 {
		return
	}
	for _, i := range unmade[len(unmade)-excess:] {
		p.heldBack = append(p.heldBack, i)
		p.out.States[i] = alarm(v1alpha1.PhaseProvisioning, Finding{reasonMaxSize,
			fmt.Sprintf("spec.scaling.maxSize is %d, so the VM is not made; raise that, or delete this %s", p.Policy.MaxSize, p.RecordKind)})
	}
}

const reasonMaxSize = "MaxSizeReached"

// retryRetained takes up again the VMs that found their failure domain full and that the pool may not remove.
// Otherwise each try at a full domain would leave one more.
func (p *planner) retryRetained() {
	if p.Policy.Frozen() || p.Blocked != "" {
		return
	}
	missing := p.target - p.count(p.fresh)
	for _, i := range p.vmsWhere(func(vm *VM, state State) bool { return vm.Stage == Creating && blamesDomain(state) }) {
		vm := &p.VMs[i]
		kept := p.holds(vm).Any(HoldRetained | HoldDeletionsDisabled)
		if missing > 0 && kept && !vm.Destroying && slices.Contains(p.openDomains(), vm.Domain) {
			p.out.States[i] = Initial
			missing--
		}
	}
}

func (p *planner) grow() {
	p.retryRetained()
	fresh := p.count(p.fresh)
	supply := fresh + p.count(p.stale)
	missing := 0
	if p.mayCreate() {
		missing = max(0, min(p.target-fresh, p.roomForNew()))
	}
	slots := p.Slots
	population := p.population()
	for i := range min(missing, maxCreates) {
		candidates := p.domainsForNewVM(slots, supply+i < p.wanted)
		domains := slots.withAddress(candidates)
		if len(domains) == 0 {
			p.out.SlotDemand.add(missing-i, candidates...)
			break
		}
		domain := slices.MinFunc(domains, func(a, b string) int { return population[a] - population[b] })
		population[domain]++
		slots = slots.less(domain)
		p.out.Create = append(p.out.Create, domain)
		why := "an unbound VM is to be replaced"
		switch {
		case supply+i < p.needed:
			why = "a Machine is waiting for a host"
		case supply+i < p.wanted:
			why = "a spare is missing"
		case fresh+i >= p.wanted:
			why = "a node is to be replaced"
		}
		p.out.CreateBecause = append(p.out.CreateBecause, why)
		p.act(v1alpha1.ActionCreateVM, "", why)
	}
	n := len(p.out.Create)
	if p.Policy.Frozen() {
		n = 0
	} else if n == maxCreates {
		p.out.Next = p.Now
	}
	p.short = max(0, p.wanted-supply-n)
	p.out.Counts.DemandDeficit = int32(max(0, p.needed-supply-n) + len(p.unservable))
}

// domainsForNewVM keeps to the domains that a rebalancing fills, unless the VM is missed now and they cannot take it.
func (p *planner) domainsForNewVM(slots Slots, isMissed bool) []string {
	open := p.openDomains()
	if len(p.rollout.receivers) == 0 {
		return open
	}
	receivers := slices.DeleteFunc(slices.Clone(open), func(domain string) bool { return !slices.Contains(p.rollout.receivers, domain) })
	if isMissed && len(slots.withAddress(receivers)) == 0 {
		return open
	}
	return receivers
}
