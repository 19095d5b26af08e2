package lifecycle

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/hub/memory"
	"github.com/poolforge/poolforge/internal/platform/fake"
)

func TestAnAgentThatIsBoundAtTheInstantOfReleaseKeepsItsVM(t *testing.T) {
	run(t, func(w *world) {
		spare := w.spare()
		w.beforeRequest("update", "Agent", func() {
			w.scale(1)
			w.hubUntil("the Agent is bound", func() bool { return w.agentOf(spare).Bound() })
		})
		w.edit(spares(0))
		w.hub.holdInstall = true
		w.settle()
		assert.True(t, w.agentOf(spare).Spec.Approved, "an installation needs the approval")

		w.hub.holdInstall = false
		w.settle()
		w.requireAtRest(1, 0)
		w.requireReady()
		w.memberSays(spare, v1alpha1.ConditionAgentUsable, "AgentBound")
		assert.Zero(t, w.cloud.Count("PowerOff"))
		assert.Equal(t, w.machines()[0].Name, w.agentOf(spare).Labels[hub.LabelMachineRef])
	})
}

func TestAFencedAgentIsNotBound(t *testing.T) {
	run(t, func(w *world) {
		spare := w.spare()
		w.afterCall("PowerOff", func() {
			// The host goes on looking healthy after its VM has stopped, as a real one does for minutes.
			require.True(t, w.agentOf(spare).Healthy())
			w.scale(1)
			w.hub.scaleNodePools()
			w.hub.runProvider()
			assert.True(t, find[*hub.AgentMachine](w, w.machines()[0].Name).Waiting())
		})
		w.edit(spares(0))
		w.settle()
		w.requireAtRest(1, 0)
		assert.False(t, w.exists(spare))
	})
}

// The dying AgentMachine strips the fence while the VM is being powered off, and then the Agent is bound again.
func TestLettingGoIsProvenAgainBeforeTheDestroy(t *testing.T) {
	run(t, func(w *world) {
		w.hub.holdReclaim = true
		node := w.node()
		dying := find[*hub.AgentMachine](w, w.machines()[0].Name)
		w.afterCall("PowerOff", func() {
			require.True(t, w.agentOf(node).Fenced())
			w.hub.runProvider()
			require.False(t, w.agentOf(node).Fenced())
			// The pause keeps the dying AgentMachine from stripping this binding too.
			w.annotate(dying, pausedByClusterAPI, "true")
			memory.Edit(w.api, w.agentOf(node), func(agent *hub.Agent) { agent.Spec.ClusterDeploymentName = &hub.Ref{Name: "other"} })
		})
		w.scale(0)
		w.settle()
		assert.Zero(t, w.cloud.Count("Destroy"))
		w.requireRunning(node)

		w.annotate(dying, pausedByClusterAPI, "false")
		w.settle()
		w.requireAtRest(0, 0)
	})
}

// While the product is down, a second Machine takes a returning host that someone has approved again, and loses
// its binding to the first.
func TestAnAgentThatAnotherAgentMachineNamesKeepsItsVM(t *testing.T) {
	run(t, func(w *world) {
		node := w.node()
		memory.Edit(w.api, w.agentOf(node), func(agent *hub.Agent) { agent.Spec.Approved = true })
		w.api.Delete(w.machines()[0])
		w.hub.reconcile()
		second := w.machines()[1].Name
		w.hubUntil("the second Machine is stranded", func() bool {
			return find[*hub.AgentMachine](w, second).AgentName() != "" && !w.agentOf(node).Bound()
		})
		w.settle()
		assert.Same(t, node, w.onlyVMIn(v1alpha1.PhaseBound))
		assert.Equal(t, second, w.memberOf(node).Status.VM.MachineRef.Name)
		assert.Zero(t, w.cloud.Count("PowerOff"))
		w.scaleTo(0)
	})
}

func TestABindThatCameAndWentIsFoundThoughTheCacheLags(t *testing.T) {
	run(t, func(w *world) {
		node := w.node()
		memory.Edit(w.api, w.agentOf(node), func(agent *hub.Agent) { agent.Spec.Approved = true })
		w.api.Delete(w.machines()[0])
		w.api.HoldCache()
		w.hub.reconcile()
		second := w.machines()[1].Name
		w.hubUntil("the second Machine is stranded", func() bool {
			return find[*hub.AgentMachine](w, second).AgentName() != "" && !w.agentOf(node).Bound()
		})
		w.pass(time.Minute)
		w.requireRunning(node)
		assert.False(t, w.agentOf(node).Spec.Approved)
	})
}

func TestADeadHostHoldsNeitherOfTwoMachinesThatHaveLetGo(t *testing.T) {
	run(t, func(w *world) {
		w.hub.holdReclaim = true
		node := w.node()
		w.scale(2)
		w.hub.scaleNodePools()
		second := find[*hub.AgentMachine](w, w.machines()[1].Name)
		sameAgent := &hub.Ref{Name: w.agentOf(node).Name}
		memory.Edit(w.api, second, func(claim *hub.AgentMachine) { claim.Status.AgentRef = sameAgent })
		w.scaleTo(0)
	})
}

func TestVolumesOutliveTheirVM(t *testing.T) {
	run(t, func(w *world) {
		node := w.node(func(pool *poolResource) {
			pool.Spec.Template.AdditionalDisks = []v1alpha1.AdditionalDisk{{SizeGiB: 10}}
		})
		own := slices.Clone(node.Disks)
		require.Len(t, own, 2)
		early := w.cloud.AttachVolume(node)
		// An attach that was queued on the platform can land after the release has looked at the disks.
		var late *fake.Disk
		w.afterCall("PowerOff", func() { late = w.cloud.AttachVolume(node) })
		w.scaleTo(0)
		assert.False(t, early.Erased)
		assert.False(t, late.Erased)
		assert.True(t, own[0].Erased)
		assert.True(t, own[1].Erased)
	})
}

func TestDemandVanishesDuringACreate(t *testing.T) {
	run(t, func(w *world) {
		w.apply()
		w.afterCall("Create", func() {
			w.removeMachines()
			// The pool goes on planning while one of its VMs is being created.
			key := hub.VSphere.ViewPool(w.pool()).Key()
			_, err := w.product.pools().Pass(t.Context(), key, w.product.memories[key])
			require.NoError(t, err)
			require.Equal(t, v1alpha1.PhaseReleased, w.members()[0].Status.VM.Phase)
		})
		w.scale(1)
		w.settle()
		w.requireAtRest(0, 0)
		assert.Equal(t, 1, w.cloud.Count("Destroy"))
		assert.Zero(t, w.cloud.Count("PowerOn"))
	})
}
