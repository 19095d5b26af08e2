package actors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

// releasedStates are the Agent states in which the provider lets go of its Machine.
var releasedStates = []string{
	"discovering-unbound", stateKnown, stateDisconnected, stateInsufficient, "disabled-unbound", statePendingAction, "error",
}

func indexAgentMachine(m *AgentMachine) []index {
	if ref := m.Status.AgentRef; ref != nil {
		return append(indexNamespace(m), index{byAgentName, ref.Name})
	}
	return append(indexNamespace(m), index{waitingIn, m.Namespace})
}

func (a *Actors) agentMachineChanged(m *AgentMachine) {
	a.enqueue(runAgentMachine, m.key())
	a.enqueue(runMachine, m.key())
}

func (m *AgentMachine) paused() bool { return m.Annotations[pausedAnnotation] == "true" }

func (m *AgentMachine) selects(agent *Agent) bool {
	if m.Spec.AgentLabelSelector == nil {
		return true
	}
	selector, err := metav1.LabelSelectorAsSelector(m.Spec.AgentLabelSelector)
	return err == nil && selector.Matches(labels.Set(agent.Labels))
}

// claim returns the key of the AgentMachine that the Agent's label names, or empty.
func (a *Agent) claim() string {
	if name, ok := a.Labels[MachineRefLabel]; ok {
		return key(a.Annotations[machineRefNamespace], name)
	}
	return ""
}

func (a *Actors) lockBinds(agentNamespace string) (unlock func()) {
	lock, _ := a.bindLocks.LoadOrStore(agentNamespace, &sync.Mutex{})
	lock.(*sync.Mutex).Lock()
	return lock.(*sync.Mutex).Unlock
}

// agentOf returns the Agent that an AgentMachine has or has claimed, or nil.
func (a *Actors) agentOf(m *AgentMachine) *Agent {
	if ref := m.Status.AgentRef; ref != nil {
		return a.agents.get(key(ref.Namespace, ref.Name))
	}
	return a.agents.find(index{byClaim, m.key()}, nil)
}

func (a *Actors) leaving(m *AgentMachine) bool {
	machine := a.machines.get(m.key())
	return m.Deleting() || machine != nil && machine.atHook()
}

func (a *Actors) wantsAgent(m *AgentMachine) bool {
	machine := a.machines.get(m.key())
	return m.Status.AgentRef == nil && !m.paused() && !m.Deleting() && machine != nil && !machine.Deleting() && a.agentOf(m) == nil
}

// offerAgent binds a free Agent to any waiting AgentMachine, of any cluster, that selects it.
func (a *Actors) offerAgent(ctx context.Context, agentKey string) error {
	namespace, _, _ := strings.Cut(agentKey, "/")
	defer a.lockBinds(namespace)()
	agent := a.agents.get(agentKey)
	if agent == nil || !agent.Free() {
		return nil
	}
	for _, cluster := range a.clusters.list(index{byAgentNamespace, namespace}) {
		for _, m := range a.agentMachines.list(index{waitingIn, cluster.controlPlaneNamespace()}) {
			if a.wantsAgent(m) && m.selects(agent) {
				return a.bind(ctx, cluster, m, agent)
			}
		}
	}
	return nil
}

// seekAgent binds a free Agent to the AgentMachine, if it needs one and there is one.
func (a *Actors) seekAgent(ctx context.Context, cluster *hostedCluster, machineKey string) error {
	free := index{freeIn, cluster.agentNamespace()}
	if a.agents.find(free, nil) == nil {
		return nil
	}
	defer a.lockBinds(cluster.agentNamespace())()
	if m := a.agentMachines.get(machineKey); m != nil && a.wantsAgent(m) {
		if agent := a.agents.find(free, m.selects); agent != nil {
			return a.bind(ctx, cluster, m, agent)
		}
	}
	return nil
}

func (a *Actors) bind(ctx context.Context, cluster *hostedCluster, m *AgentMachine, agent *Agent) error {
	return a.agents.update(ctx, agent, func(raw *unstructured.Unstructured) error {
		raw.SetLabels(labels.Merge(raw.GetLabels(), labels.Set{MachineRefLabel: m.Name}))
		raw.SetAnnotations(labels.Merge(raw.GetAnnotations(), labels.Set{machineRefNamespace: m.Namespace}))
		reference := func(field, name string) error {
			return unstructured.SetNestedStringMap(raw.Object, map[string]string{"namespace": m.Namespace, "name": name}, "spec", field)
		}
		return errors.Join(
			reference("clusterDeploymentName", cluster.Name),
			reference("ignitionEndpointTokenReference", "agent-user-data"),
			unstructured.SetNestedField(raw.Object, "ignition", "spec", "machineConfigPool"))
	})
}

func (a *Actors) unbind(ctx context.Context, agent *Agent) error {
	return a.agents.update(ctx, agent, func(raw *unstructured.Unstructured) error {
		unstructured.RemoveNestedField(raw.Object, "metadata", "labels", MachineRefLabel)
		unstructured.RemoveNestedField(raw.Object, "metadata", "annotations", machineRefNamespace)
		for _, field := range []string{"clusterDeploymentName", "machineConfigPool", "ignitionEndpointTokenReference", "ignitionEndpointHTTPHeaders"} {
			unstructured.RemoveNestedField(raw.Object, "spec", field)
		}
		return nil
	})
}

func (a *Actors) runAgentMachine(ctx context.Context, machineKey string) error {
	m := a.agentMachines.get(machineKey)
	if m == nil {
		return nil
	}
	cluster := a.clusters.find(index{byControlPlane, m.Namespace}, nil)
	switch {
	case a.leaving(m):
		return a.release(ctx, cluster, m)
	case m.paused() || cluster == nil:
		return nil
	case m.Status.AgentRef == nil:
		if err := a.seekAgent(ctx, cluster, machineKey); err != nil {
			return err
		}
	}

	agent := a.agentOf(m)
	status := m.Status
	switch {
	case agent == nil && status.AgentRef != nil:
		return nil // agentRef is never cleared, and no other Agent is taken.
	case agent == nil:
		reason := "IssuesReported"
		if a.behavior(m.Namespace).ReadyRepeatsReason {
			reason = "NoSuitableAgents"
		}
		status.Conditions = withConditions(status.Conditions, condition("Ready", false, reason), condition("AgentReserved", false, "NoSuitableAgents"))
	case status.Ready:
		return nil
	default:
		if status.AgentRef == nil {
			if err := a.agentMachines.patch(ctx, m, fmt.Sprintf(`{"spec":{"providerID":"agent://%s"}}`, agent.Name)); err != nil {
				return err
			}
			status.AgentRef = &Reference{Namespace: agent.Namespace, Name: agent.Name}
			status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: cmp.Or(agent.Hostname(), agent.Name)}}
		}
		reason := "InstallationInProgress"
		if status.Ready = agent.Installed(); status.Ready {
			reason = "InstallationCompleted"
		}
		status.Conditions = withConditions(status.Conditions,
			condition("Ready", status.Ready, reason), condition("AgentReserved", true, "AgentReserved"), condition("Installed", status.Ready, reason))
	}
	return setStatus(ctx, a.agentMachines, m, m.Status, status)
}

// release unbinds the Agent, waits until it is out of the cluster, and then drops the hook and the finalizer.
func (a *Actors) release(ctx context.Context, cluster *hostedCluster, m *AgentMachine) error {
	if cluster != nil {
		// Let a bind that is under way land first.
		a.lockBinds(cluster.agentNamespace())()
	}
	machine := a.machines.get(m.key())
	holding := slices.Contains(m.Finalizers, agentMachineFinalizer)
	if agent := a.agentOf(m); agent != nil && holding && !m.paused() {
		// Whatever else the label says, a sentinel included, is stripped on every pass.
		rebound := agent.claim() != m.key() && a.agentMachines.get(agent.claim()) != nil
		switch {
		case rebound:
		case agent.claim() != "" || agent.Bound():
			return a.unbindFrom(ctx, m, agent)
		case !slices.Contains(releasedStates, agent.Status.DebugInfo.State) && a.playsHost(agent.Name):
			return nil
		}
	}
	if err := a.agentMachines.removeFinalizer(ctx, m, agentMachineFinalizer); err != nil || machine == nil {
		return err
	}
	if _, hooked := machine.Annotations[preTerminateHook]; !hooked {
		return nil
	}
	return a.machines.patch(ctx, machine, fmt.Sprintf(`{"metadata":{"annotations":{%q:null}}}`, preTerminateHook))
}

// unbindFrom asks for another pass itself, because without an agentRef nothing links the two afterwards.
func (a *Actors) unbindFrom(ctx context.Context, m *AgentMachine, agent *Agent) error {
	if err := a.unbind(ctx, agent); err != nil {
		return err
	}
	a.enqueue(runAgentMachine, m.key())
	return nil
}
