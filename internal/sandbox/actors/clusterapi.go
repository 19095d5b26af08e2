package actors

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// How a deleted Machine shows that its drain is over: by a reason of Deleting, or at v1beta1 by a condition.
const (
	waitingForHook           = "WaitingForPreTerminateHook"
	waitingForInfrastructure = "WaitingForInfrastructureDeletion"
	legacyHookCondition      = "PreTerminateDeleteHookSucceeded"
)

// runMachine plays Cluster API for one Machine. Making its AgentMachine is HyperShift's part, through the MachineSet.
func (a *Actors) runMachine(ctx context.Context, machineKey string) error {
	machine, infrastructure := a.machines.get(machineKey), a.agentMachines.get(machineKey)
	switch {
	case machine == nil:
		return nil
	case a.Plays(HyperShift) && !machine.Deleting() && infrastructure == nil && machine.Spec.ProviderID == "":
		return a.createAgentMachine(ctx, machine)
	case !a.Plays(ClusterAPI):
		return nil
	case machine.Deleting():
		return a.deleteMachine(ctx, machine, infrastructure)
	case !machine.hasFinalizer(machineFinalizer):
		return a.machines.addFinalizer(ctx, machine, machineFinalizer)
	case infrastructure == nil || !infrastructure.Status.Ready || machine.Status.NodeRef != nil:
		return nil
	}
	if machine.Spec.ProviderID == "" {
		if err := a.machines.patch(ctx, machine, fmt.Sprintf(`{"spec":{"providerID":%q}}`, infrastructure.Spec.ProviderID)); err != nil {
			return err
		}
	}
	node := &Reference{Name: machine.Name}
	addresses := infrastructure.Status.Addresses
	if len(addresses) > 0 {
		node.Name = addresses[0].Address
	}
	return setStatus(ctx, a.machines, machine, machine.Status,
		MachineStatus{Phase: "Running", NodeRef: node, Conditions: withConditions(nil, condition("Ready", true, "Ready"))})
}

// deleteMachine drains, stops at the hooks, and then removes the AgentMachine and the Machine.
func (a *Actors) deleteMachine(ctx context.Context, machine *Machine, infrastructure *AgentMachine) error {
	switch {
	case !machine.drained() && machine.Status.NodeRef != nil && machine.hasHook(preDrainHooks):
		return a.reportDeletion(ctx, machine, "WaitingForPreDrainHook", condition("PreDrainDeleteHookSucceeded", false, "WaitingExternalHook"))
	case !machine.drained() && a.behavior(machine.Namespace).HoldDrain:
		return a.reportDeletion(ctx, machine, "DrainingNode", condition("DrainingSucceeded", false, "Draining"))
	case infrastructure == nil:
		return a.machines.removeFinalizer(ctx, machine, machineFinalizer)
	case machine.hasHook(preTerminateHooks):
		return a.reportDeletion(ctx, machine, waitingForHook, condition(legacyHookCondition, false, "WaitingExternalHook"))
	}
	err := a.reportDeletion(ctx, machine, waitingForInfrastructure, condition(legacyHookCondition, true, "HookSucceeded"))
	if err != nil || infrastructure.Deleting() {
		return err
	}
	return a.agentMachines.remove(ctx, infrastructure)
}

func (a *Actors) reportDeletion(ctx context.Context, machine *Machine, reason string, legacy metav1.Condition) error {
	step := condition("Deleting", true, reason)
	if a.legacyMachines() {
		step = legacy
	}
	status := machine.Status
	status.Phase, status.Conditions = "Deleting", withConditions(status.Conditions, condition("Ready", false, "Deleting"), step)
	return setStatus(ctx, a.machines, machine, machine.Status, status)
}

func (m *Machine) hasHook(prefix string) bool {
	for name := range m.Annotations {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}

func (m *Machine) deletingBecause(reason string) bool {
	deleting := meta.FindStatusCondition(m.Status.Conditions, "Deleting")
	return deleting != nil && deleting.Reason == reason
}

// AtHook reports whether the Machine's deletion waits for its pre-terminate hooks.
func (m *Machine) AtHook() bool {
	return m.deletingBecause(waitingForHook) || meta.IsStatusConditionFalse(m.Status.Conditions, legacyHookCondition)
}

// drained reports whether the Machine's deletion has reached those hooks or passed them.
func (m *Machine) drained() bool {
	return m.AtHook() || m.deletingBecause(waitingForInfrastructure) || meta.IsStatusConditionTrue(m.Status.Conditions, legacyHookCondition)
}
