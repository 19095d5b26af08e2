package features

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

func TestSparesAndMaxSize(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{})
	w.Apply(func(p *pool) { p.Spec.Scaling = v1alpha1.ScalingSpec{Spares: 1, MaxSize: new(int32(2))} })
	w.Settle(0, 1)
	spare := w.onlyVM()
	w.scale(1)
	w.Settle(1, 1)
	assert.True(t, w.agentOf(spare).Bound())
	w.Ready()

	w.scale(3)
	w.counts(v1alpha1.Counts{
		AgentMachines: 3, DesiredReplicas: 3, WaitingAgentMachines: 1, UnreadyAgentMachines: 1, AgentMachinesWithoutAgent: 1,
		MatchingAgents: 2, BoundAgents: 2, VMs: 2, DemandDeficit: 1,
	})
	assert.Contains(t, w.Condition(v1alpha1.ConditionCapacitySatisfied, no, "MaxSizeReached").Message, "spec.scaling.maxSize is 2")
	assert.Equal(t, 2, w.VCenter.Count(vcenter.Create))

	w.Edit(func(p *pool) { p.Spec.Scaling.MaxSize = new(int32(3)) })
	w.Settle(3, 0)
	w.Edit(func(p *pool) { p.Spec.Scaling = v1alpha1.ScalingSpec{MaxSize: new(int32(1))} })
	w.Ready()
	assert.Len(t, w.vms(), 3, "a lower ceiling takes no node away")
}

func TestMaxConcurrent(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{})
	const overlap = 400 * time.Millisecond
	w.VCenter.SetDelays(vcenter.Delays{Create: overlap, Destroy: overlap})
	w.Apply(func(p *pool) { p.Spec.Scaling = v1alpha1.ScalingSpec{Spares: 3, MaxConcurrent: 1} })
	w.Settle(0, 3)
	w.Edit(func(p *pool) { p.Spec.Scaling.Spares = 0 })
	w.Settle(0, 0)
	assert.Equal(t, 1, w.VCenter.PeakTasks())
}

func TestChangeReplacesOnlyUnboundVMs(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{})
	w.Apply(func(p *pool) { p.Spec.Scaling.Spares = 1 })
	w.scale(1)
	w.Settle(1, 1)
	bound := w.memberBecause("AgentBound").Name

	for _, change := range []func(){
		func() { w.Edit(func(p *pool) { p.Spec.Template.NumCPUs = 8 }) },
		func() { w.Must(w.RotateISO(t.Context())) },
	} {
		old := w.memberBecause("AgentAvailable")
		w.Tune(func(b *actors.Behavior) { b.BootDelay = time.Hour })
		change()
		w.await(sandbox.Census{Machines: 1, RunningMachines: 1, VMs: 3, PoweredOn: 3, Agents: 2, BoundAgents: 1, FreeAgents: 1, VsphereAgents: 3})
		w.poolWhere("the old spare stands by", func(p *pool) bool { return p.Status.VMs == 3 && p.Status.OutdatedVMs == 2 })
		w.Tune(func(b *actors.Behavior) { b.BootDelay = 0 })
		w.Gone(old)
		w.Settle(1, 1)
	}
	p := w.poolWhere("only the node is outdated", func(p *pool) bool { return p.Status.VMs == 2 && p.Status.OutdatedVMs == 1 })
	assert.Equal(t, bound, w.memberBecause("AgentBound").Name)
	spare, _ := w.VCenter.VM(w.memberBecause("AgentAvailable").Name)
	assert.EqualValues(t, 8, spare.CPUs)
	assert.Equal(t, onISOStore(p.Status.ISO.Path), spare.ISO)
}

func TestChangeAtTheCeiling(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{})
	w.Apply(func(p *pool) { p.Spec.Scaling = v1alpha1.ScalingSpec{Spares: 1, MaxSize: new(int32(1))} })
	old := w.memberBecause("AgentAvailable")
	w.Edit(func(p *pool) { p.Spec.VSphere.Network = vcenter.PortGroupA })
	w.Gone(old)
	w.Settle(0, 1)
	assert.Equal(t, []vcenter.Kind{vcenter.Create, vcenter.PowerOn, vcenter.PowerOff, vcenter.Destroy, vcenter.Create, vcenter.PowerOn},
		each(w.VCenter.Operations(), func(o vcenter.Operation) vcenter.Kind { return o.Kind }))
}

func TestRollingUpdate(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{})
	w.Apply(func(p *pool) { p.Spec.Rollout.Strategy = v1alpha1.RollingUpdate })
	w.ScaleTo(2)
	machines := func() []string { return each(w.Machines(), func(m *actors.Machine) string { return m.Name }) }
	original := machines()

	w.Must(w.RotateISO(t.Context()))
	p := w.poolWhere("the new ISO is noticed", func(p *pool) bool { return p.Status.OutdatedVMs == 2 })
	require.Equal(t, []v1alpha1.ActionType{v1alpha1.ActionNoop}, actionTypes(p), "a new ISO alone rolls no node")

	w.Tune(func(b *actors.Behavior) { b.HoldInstallation = true })
	w.Edit(func(p *pool) { p.Spec.Template.MemoryMiB = 32768 })
	w.counts(v1alpha1.Counts{AgentMachines: 2, DesiredReplicas: 2, UnreadyAgentMachines: 1, MatchingAgents: 2, BoundAgents: 2, VMs: 2, OutdatedVMs: 1})
	w.Condition(v1alpha1.ConditionRollingOut, yes, "Waiting")
	assert.Len(t, slices.DeleteFunc(machines(), func(name string) bool { return !slices.Contains(original, name) }), 1)

	w.Tune(func(b *actors.Behavior) { b.HoldInstallation = false })
	w.counts(nodes(2))
	w.Settle(2, 0)
	w.lacks(v1alpha1.ConditionRollingOut)
	assert.Equal(t, []int32{32768, 32768}, each(w.vms(), func(vm vcenter.VM) int32 { return vm.MemoryMiB }))
	assert.Equal(t, 4, w.VCenter.Count(vcenter.Create))
	w.event("VsphereAgentPool", "RollingMachine")

	w.Tune(func(b *actors.Behavior) { b.HoldDrain = true })
	w.Edit(func(p *pool) {
		p.Spec.Template.NumCPUs, p.Spec.Rollout.MaxUnavailable = 8, new(intstr.FromString("100%"))
	})
	w.Until("both Machines drain at once", func() bool {
		return len(slices.DeleteFunc(w.Machines(), func(m *actors.Machine) bool { return !m.Deleting() })) == 2
	})
}

func TestObserveOnly(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{})
	policy := func(policy v1alpha1.ManagementPolicy) { w.Edit(func(p *pool) { p.Spec.ManagementPolicy = policy }) }
	w.Apply(func(p *pool) { p.Spec.ManagementPolicy, p.Spec.Scaling.Spares = v1alpha1.ObserveOnly, 1 })
	w.scale(1)
	w.Condition(v1alpha1.ConditionVsphereReady, yes, "Ready")
	w.poolWhere("two creations are planned", func(p *pool) bool {
		return slices.Equal(actionTypes(p), []v1alpha1.ActionType{v1alpha1.ActionCreateVM, v1alpha1.ActionCreateVM})
	})
	w.Condition(v1alpha1.ConditionCapacitySatisfied, no, "ObserveOnly")
	w.requireNothingCreated()
	assert.Empty(t, w.isoFiles())
	assert.Zero(t, w.VCenter.Calls()["soap CreateFolder"])

	policy(v1alpha1.FullControl)
	w.Settle(1, 1)
	w.Ready()
	policy(v1alpha1.ObserveOnly)
	w.Edit(func(p *pool) { p.Spec.Scaling.Spares, p.Spec.Agent.Labels["extra"] = 0, "yes" })
	p := w.poolWhere("a deletion is planned", func(p *pool) bool { return slices.Contains(actionTypes(p), v1alpha1.ActionDeleteVM) })
	assert.Contains(t, actionTypes(p), v1alpha1.ActionPatchAgent)

	w.remove(p)
	w.Gone(p)
	left := sandbox.Settled(1, 1)
	left.VsphereAgents = 0
	w.await(left)
	for _, agent := range w.Agents() {
		assert.NotContains(t, agent.Labels, "extra")
	}
	assert.Len(t, w.isoFiles(), 1)
}

func TestPause(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{})
	nodePool, cluster := actors.NodePoolKind.Object(w.Namespace, sandbox.PoolName), actors.HostedClusterKind.Object(w.Namespace, w.Name)
	pausedBy := func(cause string) {
		w.Until("the pool is paused by "+cause, func() bool {
			return strings.Contains(w.Condition(v1alpha1.ConditionPaused, yes, "Paused").Message, cause)
		})
	}
	w.Apply(func(p *pool) {
		p.Annotations, p.Spec.Scaling.Spares = map[string]string{v1alpha1.AnnotationPaused: "true"}, 1
	})
	pausedBy("annotation")
	w.Condition(v1alpha1.ConditionReady, no, "Paused")
	w.patch(nodePool, `{"spec":{"pausedUntil":"true"}}`)
	w.patch(cluster, `{"spec":{"pausedUntil":"`+time.Now().Add(time.Hour).UTC().Format(time.RFC3339)+`"}}`)
	w.annotate(v1alpha1.AnnotationPaused, "false")
	pausedBy("NodePool")
	w.patch(nodePool, `{"spec":{"pausedUntil":null}}`)
	pausedBy("HostedCluster")
	w.requireNothingCreated()

	w.patch(cluster, `{"spec":{"pausedUntil":"`+time.Now().Add(-time.Minute).UTC().Format(time.RFC3339)+`"}}`)
	w.Settle(0, 1)
	w.lacks(v1alpha1.ConditionPaused)

	w.annotate(v1alpha1.AnnotationPaused, "true")
	p := w.Current()
	w.remove(p)
	w.Condition(v1alpha1.ConditionDeleting, yes, "Paused")
	w.Settle(0, 1)
	w.annotate(v1alpha1.AnnotationPaused, "false")
	w.Gone(p)
	w.Settle(0, 0)
}
