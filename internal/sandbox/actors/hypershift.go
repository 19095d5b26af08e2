package actors

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
)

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
	if err := a.keepUserData(ctx, cluster, pool); err != nil {
		return err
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
	until, err := time.Parse(time.RFC3339, pausedUntil)
	if err == nil {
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

// newMachine carries from the start what the other stand-ins would add to it, which saves writes.
func (a *Actors) newMachine(cluster *hostedCluster, pool *nodePool) *Machine {
	m := &Machine{}
	m.Namespace, m.Name = cluster.controlPlaneNamespace(), pool.Name+"-"+rand.String(8)
	m.Labels = map[string]string{"cluster.x-k8s.io/cluster-name": cluster.Name}
	m.Annotations = map[string]string{NodePoolAnnotation: pool.key()}
	if a.Plays(Provider) {
		m.Annotations[providerHook] = ""
	}
	if a.Plays(ClusterAPI) {
		m.Finalizers = []string{machineFinalizer}
	}
	m.Spec.ClusterName = cluster.Name
	m.Spec.Bootstrap.DataSecretName = userDataName(pool)
	m.Spec.InfrastructureRef = Reference{Kind: AgentMachineKind.Name, Name: m.Name}
	if a.legacyMachines() {
		m.Spec.InfrastructureRef.APIVersion = AgentMachineKind.GroupVersion().String()
	} else {
		m.Spec.InfrastructureRef.APIGroup = AgentMachineKind.Group
	}
	return m
}

func (a *Actors) createAgentMachine(ctx context.Context, machine *Machine) error {
	pool := a.nodePools.get(machine.Annotations[NodePoolAnnotation])
	if pool == nil {
		return nil
	}
	m := &AgentMachine{}
	m.Namespace, m.Name, m.Labels = machine.Namespace, machine.Name, machine.Labels
	m.Annotations = map[string]string{NodePoolAnnotation: pool.key()}
	if a.Plays(Provider) {
		m.Finalizers = []string{agentMachineFinalizer}
	}
	m.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(machine, machine.raw.GroupVersionKind())}
	m.Spec.AgentLabelSelector = pool.Spec.Platform.Agent.AgentLabelSelector
	return a.agentMachines.create(ctx, m)
}

// userData is a Secret with the ignition that the provider reads a host's endpoint and token from.
type userData struct {
	Meta       `json:",inline"`
	StringData map[string]string `json:"stringData"`
}

const ignition = `{"ignition":{"version":"3.2.0","config":{"merge":[{"source":"https://ignition.invalid/ignition",` +
	`"httpHeaders":[{"name":"Authorization","value":"Bearer sandbox"}]}]}}}`

func userDataName(pool *nodePool) string { return "user-data-" + pool.Name }

// keepUserData creates the Secret that the NodePool's Machines name, or removes it under NoUserData.
func (a *Actors) keepUserData(ctx context.Context, cluster *hostedCluster, pool *nodePool) error {
	wanted := &userData{StringData: map[string]string{"value": ignition}}
	wanted.Namespace = cluster.controlPlaneNamespace()
	wanted.Name = userDataName(pool)
	existing := a.secrets.get(wanted.key())
	withheld := a.behavior(pool.Namespace).NoUserData
	switch {
	case existing != nil && withheld:
		return a.secrets.remove(ctx, existing)
	case existing == nil && !withheld:
		return a.secrets.create(ctx, wanted)
	}
	return nil
}
