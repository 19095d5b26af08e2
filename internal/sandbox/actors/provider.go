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
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

// releasedStates are the Agent states in which the provider lets go of its Machine.
var releasedStates = []string{
	stateDiscovering, stateKnown, stateDisconnected, stateInsufficient, "disabled-unbound", statePendingAction, stateError,
}

func indexAgentMachine(m *AgentMachine) []index {
	ref := m.Status.AgentRef
	if ref != nil {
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

func (a *Actors) lockBinds(agentNamespace string) (unlock func()) {
	lock, _ := a.bindLocks.LoadOrStore(agentNamespace, &sync.Mutex{})
	lock.(*sync.Mutex).Lock()
	return lock.(*sync.Mutex).Unlock
}

// agentRef names the Agent that an AgentMachine has, or is nil. An Agent that merely carries its name is
// adopted with no check and no binding.
func (a *Actors) agentRef(cluster *hostedCluster, m *AgentMachine) *Reference {
	if m.Status.AgentRef != nil {
		return m.Status.AgentRef
	}
	ref, ok := a.taken.Load(m.UID)
	if ok {
		return ref.(*Reference)
	}
	if cluster == nil {
		return nil
	}
	agent := a.agents.find(index{byClaim, key(cluster.agentNamespace(), m.Name)}, nil)
	if agent != nil {
		return &Reference{Namespace: agent.Namespace, Name: agent.Name}
	}
	return nil
}

// agentOf returns nil if the AgentMachine has no Agent, or if that is gone.
func (a *Actors) agentOf(cluster *hostedCluster, m *AgentMachine) *Agent {
	ref := a.agentRef(cluster, m)
	if ref == nil {
		return nil
	}
	return a.agents.get(key(ref.Namespace, ref.Name))
}

// lacksUserData is true while the provider fails on every pass, before it has written any condition.
func (a *Actors) lacksUserData(machine *Machine) bool {
	name := machine.Spec.Bootstrap.DataSecretName
	return name != "" && a.secrets.get(key(machine.Namespace, name)) == nil
}

// wantsAgent holds even while the Machine is being deleted, until that reaches the hook.
func (a *Actors) wantsAgent(cluster *hostedCluster, m *AgentMachine) bool {
	machine := a.machines.get(m.key())
	return machine != nil && !machine.drained() && !m.paused() && !a.lacksUserData(machine) && a.agentRef(cluster, m) == nil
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
			if a.wantsAgent(cluster, m) && m.selects(agent) {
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
	m := a.agentMachines.get(machineKey)
	if m != nil && a.wantsAgent(cluster, m) {
		agent := a.agents.find(free, m.selects)
		if agent != nil {
			return a.bind(ctx, cluster, m, agent)
		}
	}
	return nil
}

func (a *Actors) bind(ctx context.Context, cluster *hostedCluster, m *AgentMachine, agent *Agent) error {
	err := a.agents.update(ctx, agent, func(raw *unstructured.Unstructured) error {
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
	if err == nil {
		a.taken.Store(m.UID, &Reference{Namespace: agent.Namespace, Name: agent.Name})
		a.enqueue(runAgentMachine, m.key())
	}
	return err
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

func (a *Actors) relabel(ctx context.Context, m *AgentMachine, agent *Agent) error {
	if agent.Labels[MachineRefLabel] == m.Name {
		return nil
	}
	return a.agents.patch(ctx, agent, fmt.Sprintf(`{"metadata":{"labels":{%q:%q}}}`, MachineRefLabel, m.Name))
}

// runAgentMachine plays the provider for one AgentMachine.
func (a *Actors) runAgentMachine(ctx context.Context, machineKey string) error {
	m := a.agentMachines.get(machineKey)
	if m == nil {
		return nil
	}
	machine := a.machines.get(machineKey)
	cluster := a.clusters.find(index{byControlPlane, m.Namespace}, nil)
	staying := machine != nil && !machine.Deleting() && !m.Deleting()
	switch {
	case staying && !machine.hasHook(providerHook):
		return a.machines.patch(ctx, machine, fmt.Sprintf(`{"metadata":{"annotations":{%q:""}}}`, providerHook))
	case staying && !m.hasFinalizer(agentMachineFinalizer):
		return a.agentMachines.addFinalizer(ctx, m, agentMachineFinalizer)
	case m.Deleting() && (machine == nil || m.paused()):
		return a.releaseHook(ctx, m, machine)
	case m.paused():
		return nil
	case machine != nil && machine.AtHook():
		return a.release(ctx, cluster, m, machine)
	case machine != nil && machine.drained():
		return a.releaseHook(ctx, m, machine)
	case cluster == nil || m.Status.Ready || machine != nil && a.lacksUserData(machine):
		return nil
	case m.Status.AgentRef == nil:
		if err := a.seekAgent(ctx, cluster, machineKey); err != nil {
			return err
		}
	}
	if a.agentRef(cluster, m) == nil {
		return a.reportDemand(ctx, m)
	}
	return a.followAgent(ctx, cluster, m)
}

func (a *Actors) reportDemand(ctx context.Context, m *AgentMachine) error {
	reason := "IssuesReported"
	if a.behavior(m.Namespace).ReadyRepeatsReason {
		reason = "NoSuitableAgents"
	}
	status := m.Status
	status.Conditions = withConditions(status.Conditions, condition("Ready", false, reason), condition("AgentReserved", false, "NoSuitableAgents"))
	return setStatus(ctx, a.agentMachines, m, m.Status, status)
}

// followAgent records the AgentMachine's Agent and mirrors its installation. It never takes another Agent,
// and it restores a stripped label but not the binding.
func (a *Actors) followAgent(ctx context.Context, cluster *hostedCluster, m *AgentMachine) error {
	status := m.Status
	status.AgentRef = a.agentRef(cluster, m)
	if m.Spec.ProviderID == "" {
		if err := a.agentMachines.patch(ctx, m, fmt.Sprintf(`{"spec":{"providerID":"agent://%s"}}`, status.AgentRef.Name)); err != nil {
			return err
		}
	}
	installed := condition("Installed", false, "ConditionNotFound")
	agent := a.agentOf(cluster, m)
	if agent != nil {
		if err := a.relabel(ctx, m, agent); err != nil {
			return err
		}
		if status.Addresses == nil {
			status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: cmp.Or(agent.Hostname(), agent.Name)}}
		}
		reported := meta.FindStatusCondition(agent.Status.Conditions, "Installed")
		if reported != nil {
			installed = *reported
		}
		status.Ready = agent.Installed()
	}
	status.Conditions = withConditions(status.Conditions,
		condition("Ready", status.Ready, installed.Reason), condition("AgentReserved", true, "AgentReserved"), installed)
	return setStatus(ctx, a.agentMachines, m, m.Status, status)
}

// release unbinds the Agent, and polls until it is out of the cluster. Every pass strips the label and the
// binding, whoever wrote them: a sentinel's and another AgentMachine's too.
func (a *Actors) release(ctx context.Context, cluster *hostedCluster, m *AgentMachine, machine *Machine) error {
	if cluster != nil {
		// Let a bind that is under way land first.
		a.lockBinds(cluster.agentNamespace())()
	}
	agent := a.agentOf(cluster, m)
	if agent == nil {
		return a.releaseHook(ctx, m, machine)
	}
	_, labelled := agent.Labels[MachineRefLabel]
	if labelled || agent.Bound() {
		if err := a.unbind(ctx, agent); err != nil {
			return err
		}
	}
	behavior := a.behavior(m.Namespace)
	if !slices.Contains(releasedStates, agent.Status.DebugInfo.State) {
		a.queue.AddAfter(job{runAgentMachine, m.key()}, behavior.HookPoll)
		return nil
	}
	if err := a.releaseHook(ctx, m, machine); err != nil {
		return err
	}
	if behavior.RelabelAfterRelease && !m.Status.Ready {
		return a.relabel(ctx, m, agent)
	}
	return nil
}

// releaseHook lets the deletion go on. machine may be nil.
func (a *Actors) releaseHook(ctx context.Context, m *AgentMachine, machine *Machine) error {
	if err := a.agentMachines.removeFinalizer(ctx, m, agentMachineFinalizer); err != nil {
		return err
	}
	if machine == nil || !machine.hasHook(providerHook) {
		return nil
	}
	return a.machines.patch(ctx, machine, fmt.Sprintf(`{"metadata":{"annotations":{%q:null}}}`, providerHook))
}
