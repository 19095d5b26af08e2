package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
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

// operation is a task that works on the platform, and so counts against MaxConcurrent.
type operation struct {
	Task
	rank int
}

// Ranks of operations. Those under way keep their place; a release, which frees capacity, comes before
// creations that are failing or have not begun.
const (
	underWay = iota
	releasing
	failing
	queued
)

func (p *planner) assignTasks() {
	var operations []operation
	var light []Task
	// A child that would only wait gives way to those that make VMs. No guest registers that quickly,
	// and one that does has its child started then.
	p.out.Announced = p.Now
	if p.count(func(vm *VM, s State) bool { return vm.Stage != Started && s.Unbound() }) > 0 {
		p.out.Announced = p.Now.Add(-waitDeferral)
	}
	for i := range p.VMs {
		vm, s := &p.VMs[i], p.out.States[i]
		switch {
		case Abandoned(p.Policy, vm):
			light = append(light, Task{Release, i, true})
		case p.releases(vm, s):
			p.act(v1alpha1.ActionDeleteVM, vm.Name, s.Message)
			if vm.Agent != nil {
				p.act(v1alpha1.ActionDeleteAgent, vm.Name, s.Message)
			}
			switch {
			case p.holds(vm).Any(HoldFrozen):
			case p.holds(vm).Any(HoldInUse | HoldDeletionsDisabled):
				if !vm.ReleaseBegun { // only the unapproval can be done yet
					light = append(light, Task{Release, i, false})
				}
			case vm.Destroying:
				operations = append(operations, operation{Task{Release, i, true}, underWay})
			default:
				operations = append(operations, operation{Task{Release, i, true}, releasing})
			}
		case vm.Stage != Started:
			if s.Unbound() || s.Phase == v1alpha1.PhaseBound {
				operations = append(operations, p.provision(i)...)
			}
		default:
			light = append(light, p.approve(i)...)
		}
	}
	slices.SortFunc(operations, func(a, b operation) int {
		x, y := &p.VMs[a.VM], &p.VMs[b.VM]
		return cmp.Or(a.rank-b.rank, x.CreatedAt.Compare(y.CreatedAt), cmp.Compare(x.Name, y.Name))
	})
	for _, op := range operations[:min(len(operations), p.Policy.MaxConcurrent)] {
		p.out.Tasks = append(p.out.Tasks, op.Task)
	}
	slices.SortStableFunc(light, func(a, b Task) int { return cmp.Compare(lateness(a), lateness(b)) })
	p.out.Tasks = append(p.out.Tasks, light[:min(len(light), maxLightTasks)]...)
	if p.out.Announced.Before(p.Since) {
		p.out.Announced = p.Since
	}
}

// lateness puts a child that would only wait for an Agent last. Left out, it is started when the Agent comes.
func lateness(t Task) int {
	if t.Kind == Approve && !t.Due {
		return 1
	}
	return 0
}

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
	case p.holds(vm).Any(HoldUnproven) || (vm.Manual && vm.Stage == Pending): // a person has to decide
		return false
	case vm.Stage != Started || s.Reason == ReasonVMMissing: // nothing to debug
		return true
	case vm.Phase != v1alpha1.PhaseOrphaned:
		return p.reached(p.Now.Add(p.Policy.HoldOnFailure))
	}
	return p.reached(vm.PhaseSince.Add(p.Policy.HoldOnFailure))
}

func (p *planner) provision(i int) []operation {
	vm := &p.VMs[i]
	if p.Policy.Frozen() || (p.Blocked != "" && vm.Stage != Creating) {
		return nil
	}
	rank := queued
	if vm.ProvisionFailure.Reason != "" {
		rank = failing
	} else if vm.Stage == Creating {
		rank = underWay
	}
	return []operation{{Task{Provision, i, true}, rank}}
}

const (
	// clockSlack covers times that are stored in whole seconds, and a cache that lags.
	clockSlack   = 3 * time.Second
	waitDeferral = 2 * time.Minute
)

func (p *planner) approve(i int) []Task {
	vm, s := &p.VMs[i], p.out.States[i]
	write := s.Unbound() && vm.Agent != nil && !vm.Agent.Configured && vm.Agent.Configurable
	if write {
		p.act(v1alpha1.ActionPatchAgent, vm.Name, "its Agent lacks the pool's hostname, role, labels or approval")
	}
	// Someone else can get there first, by an InfraEnv's autoApprove. The child is then told to finish.
	settled := vm.Agent != nil && (s.Phase == v1alpha1.PhaseBound || (s.Unbound() && vm.Agent.Configured))
	switch {
	case p.Policy.Frozen():
		return nil
	case write || (settled && !vm.ApprovalRecorded):
		return []Task{{Approve, i, true}}
	case s.Unbound() && !settled && vm.StartedAt.After(p.Since.Add(-clockSlack)) && !vm.StartedAt.After(p.out.Announced):
		return []Task{{Approve, i, false}}
	}
	return nil
}
