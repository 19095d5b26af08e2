package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform"
)

// TaskKind names a child workflow. It is the last part of the child's ID.
type TaskKind string

// Kinds of task.
const (
	Provision TaskKind = "provision"
	Approve   TaskKind = "approve"
	Release   TaskKind = "release"
)

// Task asks for a child workflow to be running.
type Task struct {
	Kind TaskKind
	// VM indexes the snapshot's VMs.
	VM int
	// Due says that the child has work now. Otherwise it starts by waiting.
	Due bool
}

// maxLightTasks bounds the tasks of one plan that make no call to the platform.
const maxLightTasks = 100

// nextBatch is how soon a plan follows one that had to leave some of those tasks out.
const nextBatch = 5 * time.Second

// operation is a task that works on the platform, and so counts against MaxConcurrent.
type operation struct {
	Task
	rank int
}

// Ranks of operations. Those under way keep their place, and a release, which frees capacity, comes before a creation.
const (
	underWay = iota
	releasing
	queued
)

// releasePatience is how long a release may take before a person is told.
const releasePatience = 30 * time.Minute

// assignTasks says which of each VM's workflows must be running.
func (p *planner) assignTasks() {
	// A child that would only wait gives way to those that make VMs. No guest registers that quickly,
	// and one that does has its child started then.
	p.out.Announced = p.Now
	if p.InBurst || p.count(func(vm *VM, state State) bool { return vm.Stage != Started && state.Unbound() }) > 0 {
		p.out.Announced = p.Now.Add(-waitDeferral)
	}
	for i := range p.VMs {
		p.assign(i)
	}
	p.out.Tasks = slices.Concat(p.admitOperations(), p.stuck, p.admitLightTasks())
	p.out.Announced = later(p.out.Announced, p.Since)
}

func (p *planner) assign(i int) {
	vm := &p.VMs[i]
	state := p.out.States[i]
	switch {
	case Abandoned(p.Policy, vm):
		p.lightTasks = append(p.lightTasks, Task{Kind: Release, VM: i, Due: true})
	case p.releases(vm, state):
		p.assignRelease(i)
	case vm.Stage == Started:
		p.assignApproval(i)
	case state.Unbound() || state.Phase == v1alpha1.PhaseBound:
		p.assignProvision(i)
	}
}

// admitOperations returns as many operations as the pool may run at once, by rank and then by age.
func (p *planner) admitOperations() []Task {
	slices.SortFunc(p.operations, func(a, b operation) int {
		first, second := &p.VMs[a.VM], &p.VMs[b.VM]
		return cmp.Or(a.rank-b.rank, first.CreatedAt.Compare(second.CreatedAt), cmp.Compare(first.Name, second.Name))
	})
	var admitted []Task
	for _, op := range p.operations[:min(len(p.operations), p.Policy.MaxConcurrent)] {
		admitted = append(admitted, op.Task)
	}
	return admitted
}

func (p *planner) admitLightTasks() []Task {
	slices.SortStableFunc(p.lightTasks, func(a, b Task) int { return cmp.Compare(lateness(a), lateness(b)) })
	if len(p.lightTasks) <= maxLightTasks {
		return p.lightTasks
	}
	// The tasks that are admitted may change nothing that leads to another plan.
	if lateness(p.lightTasks[maxLightTasks]) == 0 {
		p.planAt(p.Now.Add(nextBatch))
	}
	return p.lightTasks[:maxLightTasks]
}

func (p *planner) assignRelease(i int) {
	vm := &p.VMs[i]
	why := p.out.States[i].Message
	p.act(v1alpha1.ActionDeleteVM, vm.Name, why)
	if vm.Agent != nil {
		p.act(v1alpha1.ActionDeleteAgent, vm.Name, why)
	}
	holds := p.holds(vm)
	if holds.Any(HoldFrozen) {
		return
	}
	if !holds.Any(HoldDeletionsDisabled) {
		p.out.States[i].Overdue = p.overdue(vm, p.out.States[i])
	}
	// Such a release can only withdraw the Agent's approval yet, and does that when it begins.
	if holds.Any(HoldInUse | HoldDeletionsDisabled) {
		if !vm.ReleaseBegun {
			p.lightTasks = append(p.lightTasks, Task{Kind: Release, VM: i})
		}
		return
	}
	rank := releasing
	if vm.Destroying {
		rank = underWay
	}
	p.addOperation(operation{Task{Kind: Release, VM: i, Due: true}, rank})
}

// addOperation lets work that is stuck go on trying without taking the place of work that can go on.
func (p *planner) addOperation(op operation) {
	if p.VMs[op.VM].Stuck(op.Kind) {
		p.stuck = append(p.stuck, op.Task)
	} else {
		p.operations = append(p.operations, op)
	}
}

// Stuck reports whether that kind of work on the VM has failed, or is likely to. It then counts against no limit
// that healthy work has.
func (vm *VM) Stuck(kind TaskKind) bool {
	if kind == Provision {
		return vm.ProvisionFailure.Reason != ""
	}
	unreachable := vm.Trouble.Reason == platform.ReasonHostDisconnected || vm.Trouble.Reason == platform.ReasonInaccessible
	// What keeps a VM from being finished is likely to keep it from being removed.
	halfMade := vm.Stage == Creating && vm.ProvisionFailure.Reason != ""
	return unreachable || halfMade || vm.ReleaseFailure.Reason != ""
}

// overdue says what a release that should have ended by now is waiting for.
func (p *planner) overdue(vm *VM, state State) string {
	due := vm.since(state.Phase, p.Now)
	if state.Phase == v1alpha1.PhaseOrphaned {
		due = due.Add(p.Policy.HoldOnFailure)
	}
	if !p.reached(due.Add(releasePatience)) {
		return ""
	}
	since := "the release has been due since " + due.UTC().Format(time.RFC3339)
	if vm.heldByMachine() {
		return since + ", and the Machine " + vm.Machine.Name + " has not let go; see what holds its drain"
	}
	return since + "; see the pending step of its workflow, and the VM's tasks on the platform"
}

// lateness puts a child that would only wait for an Agent last. Left out, it is started when the Agent comes.
func lateness(t Task) int {
	if t.Kind == Approve && !t.Due {
		return 1
	}
	return 0
}

// releases reports whether it is time for the VM's release to run.
func (p *planner) releases(vm *VM, s State) bool {
	if p.holds(vm).Any(HoldRetained) {
		return false
	}
	if s.Phase != v1alpha1.PhaseOrphaned {
		return s.Phase == v1alpha1.PhaseReleased
	}
	switch {
	case vm.Destroying || vm.Deleting || p.Policy.Deleting:
		return true
	case p.holds(vm).Any(HoldUnproven) || (vm.Manual && vm.Stage == Pending):
		// A person has to decide about these.
		return false
	case vm.Stage != Started || s.Reason == ReasonVMMissing:
		// There is nothing to debug, so holdOnFailure does not apply.
		return true
	}
	return p.reached(vm.since(v1alpha1.PhaseOrphaned, p.Now).Add(p.Policy.HoldOnFailure))
}

func (p *planner) assignProvision(i int) {
	vm := &p.VMs[i]
	if p.Policy.Frozen() || (p.Blocked != "" && vm.Stage != Creating) || slices.Contains(p.heldBack, i) {
		return
	}
	rank := queued
	if vm.Stage == Creating {
		rank = underWay
	}
	p.addOperation(operation{Task{Kind: Provision, VM: i, Due: true}, rank})
}

const (
	// clockSlack covers times that are stored in whole seconds, and a cache that lags.
	clockSlack   = 3 * time.Second
	waitDeferral = 2 * time.Minute
)

func (p *planner) assignApproval(i int) {
	vm := &p.VMs[i]
	state := p.out.States[i]
	needsWrite := state.Unbound() && vm.Agent != nil && !vm.Agent.Configured && vm.Agent.Configurable
	if needsWrite {
		p.act(v1alpha1.ActionPatchAgent, vm.Name, "its Agent lacks the pool's hostname, role, labels or approval")
	}
	if p.Policy.Frozen() {
		return
	}
	// Someone else can get there first, by an InfraEnv's autoApprove. The child is then told to finish.
	settled := vm.Agent != nil && (state.Phase == v1alpha1.PhaseBound || (state.Unbound() && vm.Agent.Configured))
	unannounced := vm.StartedAt.After(p.Since.Add(-clockSlack)) && !vm.StartedAt.After(p.out.Announced)
	switch {
	case needsWrite || (settled && !vm.ApprovalRecorded):
		p.lightTasks = append(p.lightTasks, Task{Kind: Approve, VM: i, Due: true})
	case state.Unbound() && !settled && unannounced:
		p.lightTasks = append(p.lightTasks, Task{Kind: Approve, VM: i})
	case state.Unbound() && !settled && vm.StartedAt.After(p.out.Announced):
		p.planAt(vm.StartedAt.Add(waitDeferral))
	}
}
