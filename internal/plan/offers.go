package plan

import (
	"github.com/poolforge/poolforge/api/v1alpha1"
)

// Withholding is a way to keep an Agent from Machines.
type Withholding int

// Ways to withhold an Agent.
const (
	// Withdraw keeps the host of a bound Agent from a second Machine.
	Withdraw Withholding = iota + 1
	// Park keeps an unbound Agent from Machines, until its VM has recovered.
	Park
	// Fence keeps an unbound Agent from Machines for good.
	Fence
)

// Withhold asks for a VM's Agent to be kept from Machines.
type Withhold struct {
	// VM indexes the snapshot's VMs.
	VM  int
	How Withholding
}

// withholdAgents finds the Agents that a Machine could take and must not. The pass writes these itself, because a
// child workflow may be waiting for a turn or for the platform.
func (p *planner) withholdAgents() {
	for i := range p.VMs {
		how := p.withholding(&p.VMs[i], p.out.States[i])
		if how != 0 && !p.Policy.Frozen() {
			p.out.Withhold = append(p.out.Withhold, Withhold{VM: i, How: how})
		}
	}
}

func (p *planner) withholding(vm *VM, state State) Withholding {
	agent := vm.Agent
	if agent == nil || agent.Elsewhere || agent.Deleting || Abandoned(p.Policy, vm) {
		return 0
	}
	if vm.Machine != nil || state.Phase == v1alpha1.PhaseBound {
		if agent.Offered && p.mustNotBindAgain(vm, state) {
			return Withdraw
		}
		return 0
	}
	switch {
	case state.Unbound() || agent.Fenced:
		return 0
	case vm.Destroying:
		return Fence
	case agent.Parked:
		return 0
	case state.Phase == v1alpha1.PhaseOrphaned || vm.Trouble.Reason != "" || (vm.HadMachine && !p.Policy.Retain):
		return Park
	}
	return 0
}

// mustNotBindAgain reports whether it is time to keep a bound host from a second Machine. A Machine that binds a
// host while the first is still letting go of it is stuck for good.
func (p *planner) mustNotBindAgain(vm *VM, state State) bool {
	if vm.Machine == nil {
		return false
	}
	// The remedy for a lost binding is to delete the Machine, and its replacement must not lose the same race.
	if vm.Machine.Draining || state.Reason == reasonBindingLost {
		return true
	}
	// Done this early, it also holds while Poolforge is down. A retained host keeps its approval for as long as
	// it can, since it may outlive its pool, and under autoApprove the labels would have to go from a running node.
	return vm.Agent.InstallationEnded && !p.Policy.Retain && !p.Policy.AutoApprove
}
