package plan

import (
	"cmp"
	"fmt"
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// judgeUse gives the state of a VM that something uses, and reports false for any other.
func (p *planner) judgeUse(vm *VM) (State, bool) {
	machine, agent := vm.Machine, vm.Agent
	switch {
	case machine != nil && machine.Unread.Reason != "":
		return alarm(v1alpha1.PhaseBound, Finding{machine.Unread.Reason,
			fmt.Sprintf("the VM is kept, since it may serve the Machine %s: %s", machine.Name, machine.Unread.Message)}), true
	case machine != nil && machine.Draining:
		return state(v1alpha1.PhaseReleased, "MachineDeleting", fmt.Sprintf("its Machine %s is being deleted", machine.Name)), true
	case machine != nil && vm.Trouble.Reason != "":
		return alarm(v1alpha1.PhaseBound, Finding{vm.Trouble.Reason,
			fmt.Sprintf("%s; it serves the Machine %s, so mend it or delete that Machine", vm.Trouble.Message, machine.Name)}), true
	case machine != nil && agent == nil:
		return alarm(v1alpha1.PhaseBound, Finding{"AgentMissing",
			fmt.Sprintf("the VM serves the Machine %s, but its Agent was deleted%s; delete that Machine to replace the VM", machine.Name, p.withInfraEnv())}), true
	case machine != nil && agent.InstallationFailed:
		return alarm(v1alpha1.PhaseBound, Finding{"InstallationFailed",
			fmt.Sprintf("the host is in error: %s; delete its Machine %s to replace the VM", agent.Complaint, machine.Name)}), true
	case machine != nil && machine.Rival != "":
		// A Machine that has lost its binding turns ready with the host's next installation, and then looks healthy.
		names := min(machine.Name, machine.Rival) + " and " + max(machine.Name, machine.Rival)
		return alarm(v1alpha1.PhaseBound, Finding{reasonBindingLost, "the Machines " + names + " have both taken the Agent, so one " +
			"has no host of its own; delete both to replace the VM, because deleting either unbinds the host"}), true
	case machine != nil && p.bindingLost(vm):
		return alarm(v1alpha1.PhaseBound, Finding{reasonBindingLost, fmt.Sprintf("the Machine %s has taken the Agent, but the Agent "+
			"is in no cluster and will never install; delete that Machine to replace the VM", machine.Name)}), true
	case machine != nil && p.installationBlocked(vm):
		return alarm(v1alpha1.PhaseBound, Finding{"InstallationBlocked", fmt.Sprintf("the host cannot be installed: %s; "+
			"mend that, or delete its Machine %s to replace the VM", cmp.Or(agent.Complaint, "it reports no cause"), machine.Name)}), true
	case machine != nil && vm.Deleting:
		return state(v1alpha1.PhaseBound, "WaitingForMachine",
			fmt.Sprintf("the %s was deleted, but the VM stays while it serves the Machine %s", p.RecordKind, machine.Name)), true
	case machine != nil:
		return state(v1alpha1.PhaseBound, "AgentBound", "the VM serves the Machine "+machine.Name), true
	case vm.agentTaken():
		return alarm(v1alpha1.PhaseBound, Finding{ReasonMachineNotFound, "the Agent is bound, but to no Machine that exists; if the host is " +
			"not in use, remove the Agent's spec.clusterDeploymentName and its label agentMachineRef"}), true
	case vm.lastSeenInCluster():
		return alarm(v1alpha1.PhaseBound, Finding{reasonLastSeenInCluster, fmt.Sprintf("the host was in a cluster when its Agent was deleted%s, "+
			"so the VM is kept; if it is not in use, annotate the %s with %s=true", p.withInfraEnv(), p.RecordKind, v1alpha1.AnnotationNotInUse)}), true
	}
	return State{}, false
}

// bindingLost reports whether a dying AgentMachine has stripped its successor's binding, which nothing restores.
// A fresh bind looks the same for a moment if the AgentMachine's change is seen before the Agent's.
func (p *planner) bindingLost(vm *VM) bool {
	if vm.Agent.InCluster || vm.Machine.Installed {
		return false
	}
	return p.reached(vm.since(v1alpha1.PhaseBound, p.Now).Add(providerPatience))
}

// validationPatience is how long a host may take to pass the validations that run only after its bind.
const validationPatience = 10 * time.Minute

// installationBlocked reports whether a bound host has stayed unfit, as with a duplicate hostname or a refused role.
func (p *planner) installationBlocked(vm *VM) bool {
	if vm.Agent.Healthy || vm.Agent.Installed || vm.Machine.Installed {
		return false
	}
	return p.reached(vm.since(v1alpha1.PhaseBound, p.Now).Add(validationPatience))
}

// Installed reports whether a VM serves a Machine and has booted from its disk.
func Installed(vm *VM, s State) bool {
	return s.Phase == v1alpha1.PhaseBound && vm.Agent != nil && vm.Agent.Installed
}
