package lifecycle

import (
	"fmt"
	"slices"
	"strings"

	hypershift "github.com/openshift/hypershift/api/hypershift/v1beta1"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/hub/memory"
	"github.com/poolforge/poolforge/internal/platform/fake"
)

const (
	machineFinalizer = "machine.cluster.x-k8s.io"
	providerHook     = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/agentmachine"
)

// scaleNodePools is HyperShift with its MachineSets. A scale-down takes the newest Machines.
func (h *hubControllers) scaleNodePools() {
	for _, nodePool := range memory.All[*hypershift.NodePool](h.world.api) {
		owner := namespace + "/" + nodePool.Name
		all := slices.DeleteFunc(h.world.machines(), func(machine *hub.Machine) bool { return machine.Annotations[hub.AnnotationNodePool] != owner })
		live := slices.DeleteFunc(slices.Clone(all), func(machine *hub.Machine) bool { return machine.DeletionTimestamp != nil })
		counted := live
		if h.awaitsDeletion {
			counted = all
		}
		wanted := int(*nodePool.Spec.Replicas)
		for _, surplus := range live[min(wanted, len(live)):] {
			h.world.api.Delete(surplus)
		}
		for range wanted - len(counted) {
			h.addMachine(owner, nodePool.Spec.Platform.Agent.AgentLabelSelector)
		}
	}
}

func (h *hubControllers) addMachine(nodePool string, selector *metav1.LabelSelector) {
	h.machineSerial++
	meta := metav1.ObjectMeta{
		Namespace:   machineNamespace,
		Name:        fmt.Sprint("machine-", h.machineSerial),
		Annotations: map[string]string{hub.AnnotationNodePool: nodePool},
	}
	h.world.create(&hub.AgentMachine{ObjectMeta: meta, Spec: hub.AgentMachineSpec{AgentLabelSelector: selector}})
	machine := &hub.Machine{ObjectMeta: *meta.DeepCopy()}
	machine.Finalizers = []string{machineFinalizer}
	machine.Annotations[providerHook] = ""
	h.world.create(machine)
}

// drainMachines is Cluster API: it drains a deleted Machine, waits at the provider's hook, and then removes it.
func (h *hubControllers) drainMachines() {
	for _, machine := range h.world.machines() {
		_, hooked := machine.Annotations[providerHook]
		switch {
		case machine.DeletionTimestamp == nil || (h.holdDrain && !machine.Drained()):
		case hooked:
			memory.Edit(h.world.api, machine, func(machine *hub.Machine) {
				machine.Status.Conditions = []hub.Condition{condition("Deleting", true, "WaitingForPreTerminateHook")}
			})
		default:
			h.world.api.Delete(&hub.AgentMachine{ObjectMeta: machine.ObjectMeta})
			memory.Edit(h.world.api, machine, func(machine *hub.Machine) { machine.Finalizers = nil })
		}
	}
}

// runProvider is the agent provider. It takes the newest Machine first, so that a waiting one binds a returning host
// before the dying one has finished with it.
func (h *hubControllers) runProvider() {
	for _, claim := range slices.Backward(memory.All[*hub.AgentMachine](h.world.api)) {
		machine := find[*hub.Machine](h.world, claim.Name)
		switch {
		case machine == nil || claim.Paused():
		case machine.Drained():
			h.unbind(claim, machine)
		case machine.DeletionTimestamp != nil:
		case claim.AgentName() == "":
			h.bind(claim, machine)
		default:
			h.join(claim, machine)
		}
	}
}

// bindable is the provider's own test, which does not look at the host's state.
func bindable(agent *hub.Agent) bool {
	_, labelled := agent.Labels[hub.LabelMachineRef]
	has := func(kind string, holds bool) bool {
		return slices.Contains(agent.Status.Conditions, condition(kind, holds, ""))
	}
	return !labelled && agent.Spec.Approved && has("Validated", true) && has("Connected", true) && has("Bound", false)
}

func (h *hubControllers) bind(claim *hub.AgentMachine, machine *hub.Machine) {
	selector := labels.Everything()
	if claim.Spec.AgentLabelSelector != nil {
		var err error
		selector, err = metav1.LabelSelectorAsSelector(claim.Spec.AgentLabelSelector)
		require.NoError(h.world.t, err)
	}
	agents := h.world.agents()
	i := slices.IndexFunc(agents, func(agent *hub.Agent) bool { return bindable(agent) && selector.Matches(labels.Set(agent.Labels)) })
	if i < 0 {
		memory.Edit(h.world.api, claim, func(claim *hub.AgentMachine) {
			claim.Status.Conditions = []hub.Condition{condition("AgentReserved", false, "NoSuitableAgents")}
		})
		return
	}
	if h.seenAsNode[agents[i].UID] {
		h.rebound = append(h.rebound, agents[i].Name)
	}
	memory.Edit(h.world.api, agents[i], func(agent *hub.Agent) {
		metav1.SetMetaDataLabel(&agent.ObjectMeta, hub.LabelMachineRef, claim.Name)
		agent.Spec.ClusterDeploymentName = &hub.Ref{Name: "demo"}
	})
	memory.Edit(h.world.api, claim, func(claim *hub.AgentMachine) {
		claim.Status = hub.AgentMachineStatus{AgentRef: &hub.Ref{Name: agents[i].Name}}
	})
	memory.Edit(h.world.api, machine, func(machine *hub.Machine) { machine.Spec.ProviderID = "agent://" + agents[i].Name })
}

func (h *hubControllers) join(claim *hub.AgentMachine, machine *hub.Machine) {
	agent := find[*hub.Agent](h.world, claim.AgentName())
	if claim.Ready() || agent == nil || !agent.Installed() {
		return
	}
	memory.Edit(h.world.api, claim, func(claim *hub.AgentMachine) {
		claim.Status.Conditions = []hub.Condition{condition("Ready", true, "")}
	})
	memory.Edit(h.world.api, machine, func(machine *hub.Machine) {
		machine.Status.NodeRef = &corev1.LocalObjectReference{Name: agent.Spec.Hostname}
	})
}

// unbind strips the Agent's binding on every pass, whoever wrote it, and drops the hook once the host is back.
func (h *hubControllers) unbind(claim *hub.AgentMachine, machine *hub.Machine) {
	agent := find[*hub.Agent](h.world, claim.AgentName())
	if agent != nil {
		memory.Edit(h.world.api, agent, func(agent *hub.Agent) {
			delete(agent.Labels, hub.LabelMachineRef)
			agent.Spec.ClusterDeploymentName = nil
		})
		state := agent.Status.DebugInfo.State
		if !strings.HasSuffix(state, "-unbound") && state != "unbinding-pending-user-action" && state != "error" {
			return
		}
	}
	memory.Edit(h.world.api, machine, func(machine *hub.Machine) { delete(machine.Annotations, providerHook) })
}

// machineThatNeeds names a Machine that has taken the VM's host and has not been drained, if there is one.
func (h *hubControllers) machineThatNeeds(vm *fake.VM) string {
	for _, machine := range h.world.machines() {
		if h.hosts[machine.AgentName()] == vm && !machine.Drained() {
			return machine.Name
		}
	}
	return ""
}
