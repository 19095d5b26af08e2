package features

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

func TestDeletePolicy(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{})
	w.Tune(func(b *actors.Behavior) { b.NeverRegister = true })
	p := w.Apply(nil)
	w.scale(2)
	w.await(sandbox.Census{Machines: 2, VMs: 2, PoweredOn: 2, VsphereAgents: 2})
	w.scale(1)
	w.await(sandbox.Census{Machines: 1, VMs: 1, PoweredOn: 1, VsphereAgents: 1})
	w.Tune(func(b *actors.Behavior) { b.NeverRegister, b.HoldDrain = false, true })
	w.Edit(func(p *pool) { p.Spec.Scaling.Spares = 1 })
	w.Settle(1, 1)

	w.remove(p)
	w.Settle(1, 0)
	node := w.onlyVM()
	assert.Contains(t, w.Condition(v1alpha1.ConditionDeleting, yes, "WaitingForMachines").Message, node.Name)

	w.scale(0)
	w.Until("the draining node's Agent is unapproved", func() bool { return !w.agentOf(node).Spec.Approved })
	assert.True(t, w.onlyVM().PoweredOn)
	w.Tune(func(b *actors.Behavior) { b.HoldDrain = false })
	w.Gone(p)
	w.Settle(0, 0)
	assert.Empty(t, w.isoFiles())
}

func TestRetainPolicy(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{})
	p := w.Apply(func(p *pool) { p.Spec.CleanupPolicy = v1alpha1.CleanupRetain })
	w.ScaleTo(2)
	w.counts(nodes(2))
	w.scale(0)
	w.Settle(0, 2)
	w.counts(v1alpha1.Counts{MatchingAgents: 2, AvailableAgents: 2, VMs: 2})
	w.scale(1)
	w.Settle(1, 1)

	w.remove(p)
	w.Gone(p)
	left := sandbox.Settled(1, 1)
	left.VsphereAgents = 0
	w.await(left)
	assert.Equal(t, 2, w.VCenter.Count(vcenter.Create))
	assert.Zero(t, w.VCenter.Count(vcenter.PowerOff))
	assert.Len(t, w.isoFiles(), 1)
}

func TestDisableDeletions(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{}, "--disable-deletions")
	p := w.Apply(func(p *pool) { p.Spec.Scaling.Spares, p.Spec.ISO.RetainVersions = 1, 1 })
	w.scale(1)
	w.Settle(1, 1)
	w.Edit(func(p *pool) {
		p.Spec.Scaling.Spares, p.Spec.Template.NumCPUs, p.Spec.Rollout.Strategy = 0, 8, v1alpha1.RollingUpdate
	})
	assert.Contains(t, w.Condition(v1alpha1.ConditionRollingOut, yes, "Waiting").Message, "--disable-deletions")
	w.Settle(1, 1)

	w.scale(0)
	w.remove(p)
	w.Condition(v1alpha1.ConditionDeleting, yes, "DeletionsDisabled")
	w.event("VsphereAgent", "DeletionsDisabled")
	w.await(sandbox.Census{VMs: 2, PoweredOn: 2, Agents: 2, VsphereAgents: 2})
	assert.Zero(t, w.VCenter.Count(vcenter.PowerOff))

	w.stopsCleanly(w.Worker)
	w.run()
	w.Gone(p)
	w.Settle(0, 0)
}

func TestHoldOnFailure(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{})
	w.Tune(func(b *actors.Behavior) { b.NeverRegister = true })
	w.Apply(func(p *pool) {
		p.Spec.Agent.DiscoveryTimeout, p.Spec.Agent.HoldOnFailure, p.Spec.Scaling.MaxSize = "1s", "1h", new(int32(1))
	})
	w.scale(1)
	failed := w.memberBecause("DiscoveryTimeout")
	w.Condition(v1alpha1.ConditionCapacitySatisfied, no, "MaxSizeReached")

	// The replacement does not wait for the hold, and fails in its turn.
	w.Edit(func(p *pool) { p.Spec.Scaling.MaxSize = new(int32(2)) })
	w.memberWhere("the replacement has failed", func(va v1alpha1.VsphereAgent) bool {
		return va.Name != failed.Name && va.Status.VM.Phase == v1alpha1.PhaseOrphaned
	})
	w.await(sandbox.Census{Machines: 1, VMs: 2, PoweredOn: 2, VsphereAgents: 2})
	assert.Zero(t, w.VCenter.Count(vcenter.PowerOff))

	w.Edit(func(p *pool) { p.Spec.Scaling.MaxSize = new(int32(0)) })
	w.remove(failed)
	w.await(sandbox.Census{Machines: 1, VMs: 1, PoweredOn: 1, VsphereAgents: 1})
	w.Edit(func(p *pool) { p.Spec.Agent.HoldOnFailure = "1s" })
	w.await(sandbox.Census{Machines: 1})
}
