package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform"
)

// Reasons of a VM's phase that other code acts on.
const (
	ReasonAgentNotDiscovered = "AgentNotDiscovered"
	ReasonAgentVanished      = "AgentVanished"
	ReasonDiscoveryTimeout   = "DiscoveryTimeout"
	ReasonVMMissing          = "VMMissing"
	// ReasonISOMissing says that a VM waits for the discovery ISO to be on the platform.
	ReasonISOMissing = "ISOMissing"
	// ReasonDomainFull is a capacity fault in a pool that has another failure domain to try.
	ReasonDomainFull = "FailureDomainFull"
)

// stopped are the troubles of a VM that is known not to run. One that merely cannot be reached may run, and its Agent tells.
var stopped = []string{ReasonVMMissing, platform.ReasonPoweredOff, platform.ReasonSuspended, platform.ReasonOrphaned, platform.ReasonAwaitsAnswer}

// State is a VM's phase and the why of it.
type State struct {
	Phase v1alpha1.Phase
	Finding
	// Alarming says that a person should look.
	Alarming bool
	// Deadline is when a VM that is waiting for its Agent is given up.
	Deadline time.Time
}

// Initial is the state of a new VM.
var Initial = state(v1alpha1.PhaseProvisioning, ReasonAgentNotDiscovered, "waiting for the VM to boot and register its Agent")

func state(phase v1alpha1.Phase, reason, message string) State {
	return State{Phase: phase, Finding: Finding{reason, message}}
}

func alarm(phase v1alpha1.Phase, f Finding) State {
	return State{Phase: phase, Finding: f, Alarming: true}
}

// Unbound reports whether the VM is, or will be, there for a Machine to take.
func (s State) Unbound() bool {
	return s.Phase == v1alpha1.PhaseProvisioning || s.Phase == v1alpha1.PhaseAvailable
}

// judge gives a VM its phase. Use comes first: nothing else can make a VM that is in use look free.
func (p *planner) judge(vm *VM) State {
	s, used := p.judgeUse(vm)
	if used {
		return s
	}
	agent := cmp.Or(vm.Agent, &Agent{})
	served := vm.HadMachine || agent.Returning
	switch {
	case vm.Phase == v1alpha1.PhaseOrphaned && (vm.Destroying || agent.Fenced):
		return alarm(v1alpha1.PhaseOrphaned, Finding{vm.Reason, "the VM failed and is being removed"})
	case served && (!p.Policy.Retain || !agent.Free):
		return state(v1alpha1.PhaseReleased, "MachineDeleted", "its Machine is gone")
	case vm.Deleting:
		return state(v1alpha1.PhaseReleased, "Deleted", "the "+p.RecordKind+" was deleted")
	case p.Policy.Deleting:
		return state(v1alpha1.PhaseReleased, "PoolDeleted", "the pool was deleted")
	case vm.Destroying || agent.Fenced || (vm.Phase == v1alpha1.PhaseReleased && !p.Policy.Retain):
		return state(v1alpha1.PhaseReleased, cmp.Or(vm.Reason, reasonSurplus), notNeeded)
	case vm.ProvisionFailure.Reason == platform.ReasonNameTaken || vm.ProvisionFailure.Reason == ReasonDomainFull:
		return alarm(v1alpha1.PhaseOrphaned, vm.ProvisionFailure)
	case slices.Contains(stopped, vm.Trouble.Reason):
		return alarm(v1alpha1.PhaseOrphaned, vm.Trouble)
	case vm.Agent == nil && vm.HadAgent:
		return alarm(v1alpha1.PhaseOrphaned, Finding{ReasonAgentVanished, "the VM's Agent was deleted"})
	case agent.Free && agent.Configured:
		return state(v1alpha1.PhaseAvailable, "AgentAvailable", "a Machine can take the Agent")
	case agent.Healthy && agent.Configured && !p.Policy.Approve:
		return state(v1alpha1.PhaseProvisioning, "AwaitingApproval", "waiting for a person to approve the Agent")
	case agent.Healthy && !agent.Configured && agent.Configurable:
		// Only our own write is missing, so the host is not to blame however late it is.
		return state(v1alpha1.PhaseProvisioning, reasonAgentNotReady, agentNotReady)
	}
	return p.judgeWait(vm, agent)
}

const (
	reasonSurplus       = "Surplus"
	notNeeded           = "the VM is not needed"
	reasonAgentNotReady = "AgentNotReady"
	agentNotReady       = "the Agent has registered but is not usable yet"
)

func (p *planner) judgeUse(vm *VM) (State, bool) {
	machine, agent := vm.Machine, vm.Agent
	switch {
	case machine != nil && machine.Draining:
		return state(v1alpha1.PhaseReleased, "MachineDeleting", fmt.Sprintf("its Machine %s is being deleted", machine.Name)), true
	case machine != nil && vm.Trouble.Reason != "":
		return alarm(v1alpha1.PhaseBound, Finding{vm.Trouble.Reason,
			fmt.Sprintf("%s; it serves the Machine %s, so mend it or delete that Machine", vm.Trouble.Message, machine.Name)}), true
	case machine != nil && agent == nil:
		return alarm(v1alpha1.PhaseBound, Finding{"AgentMissing",
			fmt.Sprintf("the VM serves the Machine %s, but its Agent is gone; delete that Machine to replace the VM", machine.Name)}), true
	case machine != nil && agent.InstallationFailed:
		return alarm(v1alpha1.PhaseBound, Finding{"InstallationFailed",
			fmt.Sprintf("the host is in error: %s; delete its Machine %s to replace the VM", agent.Complaint, machine.Name)}), true
	case machine != nil && p.bindingLost(vm):
		return alarm(v1alpha1.PhaseBound, Finding{"BindingLost", fmt.Sprintf("the Machine %s has taken the Agent, but the Agent "+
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
		return alarm(v1alpha1.PhaseBound, Finding{"MachineNotFound", "the Agent is bound, but to no Machine that exists; if the host is " +
			"not in use, remove the Agent's spec.clusterDeploymentName and its label agentMachineRef"}), true
	}
	return State{}, false
}

// bindingLost reports whether a dying AgentMachine has stripped its successor's binding, which nothing restores.
// A fresh bind looks the same for a moment if the AgentMachine's change is seen before the Agent's.
func (p *planner) bindingLost(vm *VM) bool {
	if vm.Agent.InCluster || vm.Machine.Installed || vm.Phase != v1alpha1.PhaseBound {
		return false
	}
	return p.reached(vm.PhaseSince.Add(providerPatience))
}

// validationPatience is how long a host may take to pass the validations that run only after its bind.
const validationPatience = 10 * time.Minute

// installationBlocked reports whether a bound host has stayed unfit, as with a duplicate hostname or a refused role.
func (p *planner) installationBlocked(vm *VM) bool {
	if vm.Agent.Healthy || vm.Agent.Installed || vm.Machine.Installed || vm.Phase != v1alpha1.PhaseBound {
		return false
	}
	return p.reached(vm.PhaseSince.Add(validationPatience))
}

func (p *planner) judgeWait(vm *VM, agent *Agent) State {
	s := Initial
	if vm.Agent != nil {
		s = state(v1alpha1.PhaseProvisioning, reasonAgentNotReady, agentNotReady)
		if agent.Complaint != "" {
			s.Message += ": " + agent.Complaint
		}
	}
	if vm.StartedAt.IsZero() {
		return s
	}
	// An Agent that was usable before gets the whole time again.
	from := vm.StartedAt
	if vm.Phase == v1alpha1.PhaseAvailable {
		from = p.Now
	} else if vm.Phase == v1alpha1.PhaseProvisioning && vm.PhaseSince.After(from) {
		from = vm.PhaseSince
	}
	s.Deadline = from.Add(p.Policy.DiscoveryTimeout)
	if !p.reached(s.Deadline) {
		return s
	}
	detail := "no Agent registered; check the VM's console, its network, and its way to assisted-service"
	if vm.Agent != nil {
		detail = "its Agent is not usable: " + cmp.Or(agent.Complaint, "it reports no cause")
	}
	if vm.Restored {
		detail += "; it was adopted by its notes alone, so it is kept"
	}
	return alarm(v1alpha1.PhaseOrphaned, Finding{ReasonDiscoveryTimeout,
		fmt.Sprintf("after spec.agent.discoveryTimeout (%s) %s", p.Policy.DiscoveryTimeout, detail)})
}
