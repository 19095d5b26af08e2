package plan

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// ReasonPoolQuota says that a PoolQuota has no room for a VM. It is one of the reasons that platform.IsQuota knows.
const ReasonPoolQuota = "PoolQuotaExceeded"

// Quota is the room that a pool's PoolQuotas leave it.
type Quota struct {
	// ForMachines and ForSpares are how many more VMs it may have for each. ForSpares is never the larger, and is
	// negative if the pool has to give up that many.
	ForMachines, ForSpares int
	// Attainable is how many it could have for Machines if every spare of the other pools went.
	Attainable int
	// Contested says that another pool waits for room, or is about to.
	Contested bool
	// Name is that of the quota with the least room, and Why says what it is short of.
	Name, Why string
}

// quotaShare is what a Quota comes to for one plan.
type quotaShare struct {
	// counted is how many unbound VMs the quota counted when the plan began, and allowed how many it may count.
	counted, allowed int
	// asked is how many the pool would have if there were no quota.
	asked int
}

// forMachines is how many unbound VMs are for Machines that wait, or that follow a retired node.
func (p *planner) forMachines() int { return p.needed + p.rollout.reserved }

// shareQuota makes the quota a second ceiling, which is higher for Machines than for spares.
func (p *planner) shareQuota() {
	share := &p.quotaShare
	share.counted = p.count(isCounted)
	share.allowed = math.MaxInt32
	if p.Quota != nil {
		share.allowed = max(0, share.counted+p.Quota.ForSpares, min(p.forMachines(), share.counted+p.Quota.ForMachines))
	}
}

// isCounted and awaitsAdmission divide the unbound VMs.
func isCounted(vm *VM, state State) bool { return !vm.Unadmitted && state.Unbound() }

func awaitsAdmission(vm *VM, state State) bool { return vm.Unadmitted && state.Unbound() }

// roomInQuota is for how many more records the quota has room.
func (p *planner) roomInQuota() int {
	return p.quotaShare.allowed - p.quotaShare.counted - p.count(awaitsAdmission)
}

// holdBackUnadmitted keeps the VMs that no quota has admitted from being made, and asks for as many as there is room for.
func (p *planner) holdBackUnadmitted() {
	waiting := slices.DeleteFunc(p.vmsWhere(awaitsAdmission), func(i int) bool { return slices.Contains(p.heldBack, i) })
	slices.SortStableFunc(waiting, func(a, b int) int { return p.VMs[a].CreatedAt.Compare(p.VMs[b].CreatedAt) })
	for _, i := range waiting {
		p.heldBack = append(p.heldBack, i)
		switch {
		case p.Policy.Frozen():
		case p.VMs[i].PartlyAdmitted || len(p.out.Admit) < p.quotaShare.allowed-p.quotaShare.counted:
			p.out.Admit = append(p.out.Admit, i)
		default:
			p.out.States[i] = alarm(v1alpha1.PhaseProvisioning, Finding{ReasonPoolQuota, "the VM is not made, because " + p.Quota.Why})
		}
	}
}

// heldByQuota reports whether the pool wants a VM that its quota has no room for.
func (p *planner) heldByQuota() bool {
	lacksFresh := p.count(p.fresh)+len(p.out.Create) < p.quotaShare.asked
	isBinding := p.roomInQuota() <= len(p.out.Create)
	return p.Quota != nil && isBinding && (lacksFresh || p.count(awaitsAdmission) > len(p.out.Admit))
}

// reportStanding tells the other pools what this one lacks, and what it can do without.
func (p *planner) reportStanding() {
	if p.Quota == nil {
		return
	}
	standing := &v1alpha1.QuotaStanding{}
	p.out.Standing = standing
	if p.heldByQuota() {
		standing.HeldBy = p.Quota.Name
	}
	if p.Policy.Frozen() || !p.DemandKnown {
		return
	}
	counted := p.count(isCounted)
	standing.Leaving = int32(p.count(func(vm *VM, state State) bool {
		staysForNow := vm.heldByMachine() || vm.ReleaseFailure.Reason != "" || p.holds(vm).Any(HoldDeletionsDisabled)
		return p.releases(vm, state) && !vm.Unadmitted && !staysForNow
	}))
	// Nobody should give up a spare for a VM that could not be made anyway. A back-off does not count as that, or the
	// spare would be made again during each.
	if p.Blocked == "" && len(p.activeDomains()) > 0 {
		underCeiling := p.Policy.MaxSize - p.count(isBound)
		lacking := max(0, min(p.forMachines(), underCeiling)-counted)
		attainable := p.Quota.Attainable + int(standing.Leaving)
		// Room is kept only for successors that can fit, once the retired nodes have gone.
		draining := p.count(func(vm *VM, _ State) bool { return vm.Machine != nil && p.isRetired(vm.Machine.Name) })
		successors := min(lacking, len(p.rollout.replacing), attainable+draining)
		if p.outOfSlots() {
			lacking = 0
		}
		standing.Successors = int32(successors)
		standing.Waiting = int32(max(successors, min(lacking, attainable)))
	}
	disposable := p.count(func(vm *VM, state State) bool { return isCounted(vm, state) && p.disposable(vm) })
	if p.out.Counts.AgentMachinesWithoutAgent == 0 {
		standing.Spares = int32(max(0, min(disposable, counted-p.forMachines())))
	}
}

// Fingerprint changes when a pool in that standing should be planned again. One that the quota neither holds back nor
// asks for spares does not depend on how much room there is.
func (q *Quota) Fingerprint(standing *v1alpha1.QuotaStanding) string {
	held := cmp.Or(standing, &v1alpha1.QuotaStanding{})
	if held.HeldBy == "" && q.ForSpares >= 0 {
		return "enough"
	}
	return fmt.Sprintf("%d for Machines, %d for spares, %d attainable, contested %t: %s", q.ForMachines, q.ForSpares, q.Attainable, q.Contested, q.Why)
}
