package features

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

func TestSparesAPauseAndARollingUpdate(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{})
	const overlap = 400 * time.Millisecond
	w.VCenter.SetDelays(vcenter.Delays{Create: overlap, Destroy: overlap})
	nodePool := actors.NodePoolKind.Object(w.Namespace, sandbox.PoolName)
	w.patch(nodePool, `{"spec":{"pausedUntil":"true"}}`)
	w.Apply(func(p *pool) {
		p.Spec.Scaling = v1alpha1.ScalingSpec{Spares: 3, MaxConcurrent: 1}
		p.Spec.Rollout.Strategy = v1alpha1.RollingUpdate
	})
	assert.Contains(t, w.Condition(v1alpha1.ConditionPaused, yes, "Paused").Message, "NodePool")
	w.requireNothingCreated()

	w.patch(nodePool, `{"spec":{"pausedUntil":null}}`)
	w.Settle(0, 3)
	w.Edit(func(p *pool) { p.Spec.Scaling.Spares = 0 })
	w.Settle(0, 0)
	assert.Equal(t, 1, w.VCenter.PeakTasks(), "maxConcurrent")

	w.ScaleTo(1)
	w.Edit(func(p *pool) { p.Spec.Template.MemoryMiB = 32768 })
	w.event("VsphereAgentPool", "RollingMachine")
	w.counts(nodes(1))
	w.Settle(1, 0)
	w.lacks(v1alpha1.ConditionRollingOut)
	assert.EqualValues(t, 32768, w.onlyVM().MemoryMiB)
	assert.Equal(t, 5, w.VCenter.Count(vcenter.Create))
}
