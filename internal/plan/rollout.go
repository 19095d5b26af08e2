package plan

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/calendar"
	"github.com/poolforge/poolforge/internal/problem"
)

// rollout is what one run of the rules knows of the replacement of nodes.
type rollout struct {
	// replacing are the retired nodes whose successors are not ready yet.
	replacing []v1alpha1.Replacement
	// machines is how many the NodePool should have. Vacancies are those that have yet to come, and reserved those
	// of them that follow a retired node.
	machines, vacancies, reserved, unavailable int
	up                                         map[string]bool
	unready                                    []Claim

	// due are the nodes to be replaced, the most urgent first. Those that are exempt would be, but may not.
	due, exempt []retirement
	// allowed are those that need not wait for a window, and batch those of them that fit the budget.
	allowed, batch []retirement
	// receivers are the failure domains to which a rebalancing moves nodes now.
	receivers []string
	// unfillable are those that have too few nodes and can take none.
	unfillable  []string
	window      calendar.State
	nextRenewal time.Time

	checkRequest v1alpha1.CheckRequest
}

// planRollout finds the nodes that are to be replaced next, so that VMs can be made for them.
func (p *planner) planRollout() {
	r := &p.rollout
	if p.Policy.Deleting {
		return
	}
	r.window = p.Policy.Windows.At(p.Now)
	p.planAt(r.window.Changes())
	p.recallReplacements()
	p.countUnavailable()
	p.findDue()
	if len(r.due) > 0 {
		p.out.DueMachine = p.VMs[r.due[0].vm].Machine.Name
	}
	if p.DemandKnown {
		p.endReplacements()
	}
	if p.refusal().Reason == "" && p.DemandKnown {
		r.allowed = slices.DeleteFunc(slices.Clone(r.due), p.awaitsWindow)
	}
	if len(r.allowed) == 0 {
		r.receivers = nil
	}
	r.batch = p.withinBudget(r.allowed)
}

func (p *planner) awaitsWindow(node retirement) bool {
	closed := len(p.Policy.Windows) > 0 && !p.rollout.window.Open
	return node.cause != v1alpha1.CauseRequested && (closed || p.Policy.WindowInvalid)
}

// replacementsWanted is how many unbound VMs the rollout needs, beside those of waiting Machines and the spares.
func (p *planner) replacementsWanted() int {
	return p.vmsForSuccessors(p.rollout.reserved + len(p.rollout.batch))
}

// vmsForSuccessors is how many unbound VMs it takes for that many successors to find a fit one each.
func (p *planner) vmsForSuccessors(successors int) int {
	if successors == 0 {
		return 0
	}
	// These count as capacity and cannot be removed, but are no replacement.
	unfit := p.count(func(vm *VM, state State) bool { return p.fresh(vm, state) && p.toBeAvoided(vm) })
	return successors + unfit
}

// replacementsPutOff is how many more are kept if they exist, because only the budget holds their nodes back.
func (p *planner) replacementsPutOff() int {
	r := &p.rollout
	return max(0, min(len(r.allowed), p.Policy.MaxUnavailable-r.reserved)-len(r.batch))
}

// retire deletes the Machines whose replacements are ready. Cluster API drains them, and makes their successors.
func (p *planner) retire() {
	retired, wait := p.retirable()
	if len(retired) > 0 && !p.Policy.Frozen() && !p.confirmed() {
		retired = nil
	}
	for _, node := range retired {
		vm := &p.VMs[node.vm]
		p.act(v1alpha1.ActionDeleteMachine, vm.Machine.Name, Because(node.cause))
		if p.Policy.Frozen() {
			wait = waitFor(FrozenNote)
			continue
		}
		replacement := v1alpha1.Replacement{VM: vm.Name, Machine: vm.Machine.Name, Cause: node.cause, RetiredAt: metav1.NewTime(p.storedNow())}
		p.out.Retire = append(p.out.Retire, replacement)
		p.rollout.replacing = append(p.rollout.replacing, replacement)
	}
	p.reportRollout(wait)
}

// retirable returns the nodes to retire now, or else what the next one waits for.
func (p *planner) retirable() ([]retirement, Verdict) {
	r := &p.rollout
	switch {
	case len(r.batch) == 0:
		return nil, p.whyNoBatch()
	case p.Blocked != "":
		return nil, waitFor("no replacement can be made while " + p.Blocked)
	case p.count(p.mayBeTakenByMistake) > 0:
		return nil, p.whyNoReplacement()
	}
	ready := p.count(func(vm *VM, state State) bool {
		return p.fresh(vm, state) && !p.toBeAvoided(vm) && state.Phase == v1alpha1.PhaseAvailable
	})
	unclaimed := ready - p.needed - p.undecided - r.reserved
	switch {
	case unclaimed > p.spares:
		return r.batch[:min(len(r.batch), unclaimed-p.spares)], Verdict{}
	case !p.hasNoRoom():
		return nil, p.whyNoReplacement()
	case unclaimed > 0:
		return r.batch[:min(len(r.batch), unclaimed)], Verdict{}
	}
	return p.retirableFirst()
}

// mayBeTakenByMistake reports whether a successor could take a VM that it should not, and that will be gone soon.
// A rollout waits for no other: a hand-made VM stays.
func (p *planner) mayBeTakenByMistake(vm *VM, state State) bool {
	if state.Phase == v1alpha1.PhaseReleased {
		return vm.Agent != nil && vm.Agent.Free && vm.ReleaseFailure.Reason == ""
	}
	return p.stale(vm, state) && p.toBeAvoided(vm)
}

// whyNoBatch says what keeps the next node from its turn.
func (p *planner) whyNoBatch() Verdict {
	r := &p.rollout
	refusal := p.refusal()
	switch {
	case len(r.due) == 0 && len(r.unfillable) > 0:
		return refuse("DomainsUneven", "these failure domains have too few nodes, but their last VM has failed or they have no address left: "+
			problem.List(r.unfillable)+"; mend that, and they are tried again when a VM succeeds there or the spec is edited")
	case len(r.due) == 0:
		return Verdict{}
	case refusal.Reason != "":
		return refusal
	case !p.DemandKnown:
		return waitFor("no replacement can be made until " + v1alpha1.ConditionDemandFound + " is True")
	case len(r.allowed) == 0 && p.Policy.WindowInvalid:
		return refuse("InvalidWindow", "none is retired by itself while a window is invalid; see the condition "+v1alpha1.ConditionInvalidSchedule)
	case len(r.allowed) == 0:
		return Verdict{OK: true, Finding: Finding{"OutsideWindow", "the next window opens at " + inWords(r.window.Next)}}
	case len(r.unready) > 0:
		return waitFor("spec.rollout.maxUnavailable is used up until these Machines are ready: " + claimNames(r.unready))
	}
	return waitFor("spec.rollout.maxUnavailable is used up until the Machines that are going have been replaced")
}

// refusal says why no node of the pool may be retired. No VM is made for one either.
func (p *planner) refusal() Verdict {
	switch {
	case p.Policy.Retain:
		return refuse("RolloutNeedsDelete", "a retained VM would be bound again; set spec.cleanupPolicy to Delete")
	case p.Policy.NoDeletions:
		return waitFor("--disable-deletions is set")
	case p.Forbidden != "":
		return refuse(ReasonRolloutForbidden, "the worker may not delete Machines; set the chart's rollouts.enabled ("+p.Forbidden+")")
	}
	return Verdict{}
}

// Reasons for which no node is retired.
const (
	// ReasonRolloutForbidden says that the API server does not let the worker delete Machines.
	ReasonRolloutForbidden = "RolloutForbidden"
	// ReasonTemplateRejected says that a node would have to go first, and that its replacement could not be made.
	ReasonTemplateRejected = "TemplateRejected"
)

// whyNoReplacement says why the next node's replacement is not usable yet.
func (p *planner) whyNoReplacement() Verdict {
	failing := p.vmsWhere(func(vm *VM, state State) bool { return p.fresh(vm, state) && vm.failing() })
	onTheirWay := p.vmsWhere(func(vm *VM, state State) bool { return p.fresh(vm, state) && state.Phase == v1alpha1.PhaseProvisioning })
	switch {
	case len(failing) > 0:
		vm := &p.VMs[failing[0]]
		return waitFor("the replacement " + vm.Name + " cannot be made: " + vm.ProvisionFailure.Message)
	case p.out.Backoff != nil:
		return waitFor("new VMs fail, and the last was " + p.out.Backoff.Message)
	case len(onTheirWay) > 0:
		return waitFor("waiting for the Agent of the replacement " + problem.List(p.names(onTheirWay)))
	case len(p.openDomains()) == 0:
		return waitFor("no replacement can be made, because " + p.whyNoDomain().Message)
	case p.out.SlotDemand.Missing > 0:
		return waitFor("no static address is ready for a replacement")
	}
	return waitFor("waiting for a replacement, and for the VMs that it must not be mistaken for to go")
}

func waitFor(what string) Verdict { return Verdict{OK: true, Finding: Finding{"Waiting", what}} }

func refuse(reason, why string) Verdict { return Verdict{Finding: Finding{reason, why}} }

func inWords(t time.Time) string { return t.UTC().Format(time.RFC3339) }
