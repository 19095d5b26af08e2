package plan

import (
	"slices"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform"
)

// This file has the rules of a rollout where a limit leaves no room for one more VM.

// hasNoRoom reports whether a limit keeps the pool from another VM, and no VM that comes or goes will change that.
// A platform that is merely full is no such limit, since the template may be what does not fit.
func (p *planner) hasNoRoom() bool {
	moving := p.count(func(vm *VM, state State) bool {
		coming := p.fresh(vm, state) && state.Phase == v1alpha1.PhaseProvisioning && !vm.failing() && !vm.Addressing.AwaitsSlot && !vm.Unadmitted
		return coming || (state.Phase == v1alpha1.PhaseReleased && vm.ReleaseFailure.Reason == "")
	})
	if moving > 0 || len(p.out.Create) > 0 || len(p.out.Admit) > 0 {
		return false
	}
	return p.roomForNew() <= 0 || p.outOfSlots() || p.outOfDevices() || p.overQuota()
}

// overQuota reports whether the platform's quota has refused a new VM for longer than it takes to count an old one out.
func (p *planner) overQuota() bool {
	return p.count(func(vm *VM, state State) bool {
		// A failure stays on record while the next attempt is under way, and that one may well succeed.
		refused := vm.Stage == Pending && vm.failing() && platform.IsQuota(vm.ProvisionFailure.Reason) && !vm.Unadmitted
		return p.fresh(vm, state) && refused && p.reached(vm.FailingSince.Add(domainPatience))
	}) > 0
}

// retirableFirst returns the one node that may go before its replacement is made, or else what it waits for.
func (p *planner) retirableFirst() ([]retirement, Verdict) {
	r := &p.rollout
	const noRoom = "there is no room for one more VM, so a node must go first"
	// The budget has room for one node, and the most urgent may not be one that makes room.
	i := slices.IndexFunc(r.allowed, func(node retirement) bool { return p.makesRoom(&p.VMs[node.vm]) && !p.VMs[node.vm].FreesTooLittle })
	troubled := p.count(func(vm *VM, state State) bool {
		return GivenUp(state.Phase) || (p.fresh(vm, state) && vm.failing() && !p.refusedByLimit(vm))
	})
	switch {
	case len(p.activeDomains()) == 0:
		return nil, p.whyNoReplacement()
	case p.out.Backoff != nil:
		return nil, waitFor(noRoom + ", but the last new VM has failed (" + p.out.Backoff.Message + "); mend that, and then free some room or edit the spec")
	case troubled > 0:
		return nil, waitFor(noRoom + ", but not while another VM fails or cannot be removed; see the condition " + v1alpha1.ConditionVMsHealthy)
	case !p.ISOProven:
		return nil, waitFor(noRoom + ", but not until the ISO is in place in every failure domain; see the conditions " +
			v1alpha1.ConditionISOReady + " and " + v1alpha1.ConditionISOCopyFailing)
	case len(p.VMs) > p.Policy.MaxSize:
		return nil, waitFor("spec.scaling.maxSize leaves no room for a replacement")
	case i < 0 && p.Quota != nil && p.Quota.ForMachines == 0:
		return nil, waitFor("no replacement can be made, because " + p.Quota.Why)
	case i < 0 && p.outOfSlots():
		return nil, waitFor("no static address is ready for a replacement")
	case i < 0:
		return nil, waitFor(noRoom + ", but none would make room where a new VM may be; free some there")
	case p.Quota != nil && p.roomInQuota() <= 0 && p.Quota.Contested:
		return nil, waitFor(noRoom + ", but another pool waits for room in the PoolQuota " + p.Quota.Name)
	case len(r.replacing) > 0 || p.needed > 0 || !p.othersAreUp(r.allowed[i]):
		return nil, waitFor(noRoom + ", and that waits until every other Machine is a ready node")
	}

	// A frozen pool asks for no check, because other pools under its quota give way to one that has.
	if p.Policy.Frozen() {
		return r.allowed[i : i+1], Verdict{}
	}
	r.checkRequest = v1alpha1.CheckRequest{Generation: p.Generation, VM: p.VMs[r.allowed[i].vm].Name, ForDevices: p.outOfDevices()}
	switch {
	case p.TemplateCheck.Request.VM == "" && p.TemplateCheck.Failure.Reason != "":
		return nil, waitFor(noRoom + "; the template cannot be checked now: " + p.TemplateCheck.Failure.Message)
	case p.TemplateCheck.Request != r.checkRequest:
		return nil, waitFor(noRoom + "; the template is being checked")
	case p.TemplateCheck.Failure.Reason != "":
		return nil, refuse(ReasonTemplateRejected, noRoom+", but with "+r.checkRequest.VM+" gone the template would not pass the check: "+
			p.TemplateCheck.Failure.Message)
	}
	return r.allowed[i : i+1], Verdict{}
}

// othersAreUp lets a person have a broken node replaced beside other broken ones. Nothing else does, because an
// outage may be what makes them look so.
func (p *planner) othersAreUp(node retirement) bool {
	if p.isUp(&p.VMs[node.vm]) {
		return p.rollout.unavailable == 0
	}
	return p.rollout.unavailable <= 1 || node.cause == v1alpha1.CauseRequested
}

func (p *planner) refusedByLimit(vm *VM) bool {
	reason := vm.ProvisionFailure.Reason
	return platform.IsQuota(reason) || reason == ReasonNoAddress || (reason == platform.ReasonNoCapacity && p.Policy.NeedsDevices)
}

// makesRoom reports whether a new VM finds an address and its devices once this one is gone.
func (p *planner) makesRoom(vm *VM) bool {
	active := p.activeDomains()
	if p.outOfDevices() && !slices.Contains(active, vm.Domain) {
		return false
	}
	return p.Slots.readyIn(active) > 0 || (vm.Addressing.Reusable && p.Slots.shared(vm.Domain, active))
}
