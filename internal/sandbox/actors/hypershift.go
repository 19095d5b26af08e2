package actors

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
)

const waitingForHook = "WaitingForPreTerminateHook"

func indexCluster(c *hostedCluster) []index {
	return []index{{byControlPlane, c.controlPlaneNamespace()}, {byAgentNamespace, c.agentNamespace()}}
}

func indexMachine(m *Machine) []index {
	indexes := indexNamespace(m)
	if !m.Deleting() {
		indexes = append(indexes, index{byNodePool, m.Annotations[NodePoolAnnotation]})
	}
	return indexes
}

func (a *Actors) clusterChanged(c *hostedCluster) {
	for _, pool := range a.nodePools.list(index{byNamespace, c.Namespace}) {
		a.enqueue(scaleNodePool, pool.key())
	}
	a.revisit(c.controlPlaneNamespace())
}

func (a *Actors) machineChanged(m *Machine) {
	a.enqueue(scaleNodePool, m.Annotations[NodePoolAnnotation])
	a.enqueue(runMachine, m.key())
	a.enqueue(runAgentMachine, m.key())
}

// scaleNodePool keeps as many Machines as the NodePool has replicas, and none once it is gone.
func (a *Actors) scaleNodePool(ctx context.Context, poolKey string) error {
	if poolKey == "" {
		return nil
	}
	machines := a.machines.list(index{byNodePool, poolKey})
	pool := a.nodePools.get(poolKey)
	if pool == nil {
		return a.scaleDown(ctx, machines, 0)
	}
	cluster := a.clusters.get(key(pool.Namespace, pool.Spec.ClusterName))
	if cluster == nil || a.paused(poolKey, pool.Spec.PausedUntil) || a.paused(poolKey, cluster.Spec.PausedUntil) {
		return nil
	}
	for range pool.Spec.Replicas - len(machines) {
		if err := a.machines.create(ctx, a.newMachine(cluster, pool)); err != nil {
			return err
		}
	}
	if err := a.scaleDown(ctx, machines, pool.Spec.Replicas); err != nil {
		return err
	}
	return setStatus(ctx, a.nodePools, pool, pool.Status, nodePoolStatus{Replicas: pool.Spec.Replicas})
}

func (a *Actors) paused(poolKey, pausedUntil string) bool {
	if until, err := time.Parse(time.RFC3339, pausedUntil); err == nil {
		return !a.due(job{scaleNodePool, poolKey}, until)
	}
	paused, err := strconv.ParseBool(pausedUntil)
	return err == nil && paused
}

func (a *Actors) scaleDown(ctx context.Context, machines []*Machine, keep int) error {
	if len(machines) <= keep {
		return nil
	}
	worth := func(m *Machine) int {
		if _, marked := m.Annotations[DeleteMachineAnnotation]; marked {
			return 0
		}
		if m.Status.NodeRef == nil {
			return 1
		}
		return 2
	}
	slices.SortFunc(machines, func(x, y *Machine) int { return cmp.Or(worth(y)-worth(x), cmp.Compare(x.Name, y.Name)) })
	for _, machine := range machines[keep:] {
		if err := a.machines.remove(ctx, machine); err != nil {
			return err
		}
	}
	return nil
}

func (a *Actors) legacyMachines() bool { return a.machines.kind.Version == "v1beta1" }

// newMachine carries the provider's hook from the start, which saves a write.
func (a *Actors) newMachine(cluster *hostedCluster, pool *nodePool) *Machine {
	m := &Machine{}
	m.Namespace, m.Name = cluster.controlPlaneNamespace(), pool.Name+"-"+rand.String(8)
	m.Labels = map[string]string{"cluster.x-k8s.io/cluster-name": cluster.Name}
	m.Annotations = map[string]string{NodePoolAnnotation: pool.key(), preTerminateHook: ""}
	m.Finalizers = []string{machineFinalizer}
	m.Spec.ClusterName = cluster.Name
	m.Spec.Bootstrap.DataSecretName = "user-data-" + pool.Name
	m.Spec.InfrastructureRef = Reference{Kind: AgentMachineKind.Name, Name: m.Name}
	if a.legacyMachines() {
		m.Spec.InfrastructureRef.APIVersion = AgentMachineKind.GroupVersion().String()
	} else {
		m.Spec.InfrastructureRef.APIGroup = AgentMachineKind.Group
	}
	return m
}

func (a *Actors) runMachine(ctx context.Context, machineKey string) error {
	machine, infrastructure := a.machines.get(machineKey), a.agentMachines.get(machineKey)
	switch {
	case machine == nil:
		return nil
	case machine.Deleting():
		return a.deleteMachine(ctx, machine, infrastructure)
	case infrastructure == nil && machine.Spec.ProviderID == "":
		return a.createAgentMachine(ctx, machine)
	case infrastructure == nil || !infrastructure.Status.Ready || machine.Status.NodeRef != nil:
		return nil
	}
	if machine.Spec.ProviderID == "" {
		if err := a.machines.patch(ctx, machine, fmt.Sprintf(`{"spec":{"providerID":%q}}`, infrastructure.Spec.ProviderID)); err != nil {
			return err
		}
	}
	node := &Reference{Name: machine.Name}
	if addresses := infrastructure.Status.Addresses; len(addresses) > 0 {
		node.Name = addresses[0].Address
	}
	return setStatus(ctx, a.machines, machine, machine.Status,
		MachineStatus{Phase: "Running", NodeRef: node, Conditions: withConditions(nil, condition("Ready", true, "Ready"))})
}

func (a *Actors) createAgentMachine(ctx context.Context, machine *Machine) error {
	pool := a.nodePools.get(machine.Annotations[NodePoolAnnotation])
	if pool == nil {
		return nil
	}
	m := &AgentMachine{}
	m.Namespace, m.Name, m.Labels = machine.Namespace, machine.Name, machine.Labels
	m.Annotations = map[string]string{NodePoolAnnotation: pool.key()}
	m.Finalizers = []string{agentMachineFinalizer}
	m.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(machine, machine.raw.GroupVersionKind())}
	m.Spec.AgentLabelSelector = pool.Spec.Platform.Agent.AgentLabelSelector
	return a.agentMachines.create(ctx, m)
}

// deleteMachine drains, stops at the provider's hook, and then removes the AgentMachine and the Machine.
func (a *Actors) deleteMachine(ctx context.Context, machine *Machine, infrastructure *AgentMachine) error {
	_, hooked := machine.Annotations[preTerminateHook]
	switch {
	case hooked && !machine.atHook() && a.behavior(machine.Namespace).HoldDrain:
		return a.reportDeletion(ctx, machine, "DrainingNode", condition("DrainingSucceeded", false, "Draining"))
	case hooked && infrastructure != nil:
		return a.reportDeletion(ctx, machine, waitingForHook, condition("PreTerminateDeleteHookSucceeded", false, "WaitingExternalHook"))
	case infrastructure == nil:
		return a.machines.removeFinalizer(ctx, machine, machineFinalizer)
	case !infrastructure.Deleting():
		return a.agentMachines.remove(ctx, infrastructure)
	}
	return nil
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

func (m *Machine) atHook() bool {
	deleting := meta.FindStatusCondition(m.Status.Conditions, "Deleting")
	return deleting != nil && deleting.Reason == waitingForHook || meta.IsStatusConditionFalse(m.Status.Conditions, "PreTerminateDeleteHookSucceeded")
}
