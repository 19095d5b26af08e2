package lifecycle

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

func TestAVMThatIsNoLongerNeededGoesBeforeItHasAnAgent(t *testing.T) {
	run(t, func(w *world) {
		w.hub.neverRegister = true
		w.scale(2)
		w.apply()
		w.requireCensus(census{Machines: 2, VMs: 2, PoweredOn: 2, Members: 2})
		w.scale(1)
		w.settle()
		w.requireCensus(census{Machines: 1, VMs: 1, PoweredOn: 1, Members: 1})
	})
}

func TestADeletedPoolWaitsForItsMachines(t *testing.T) {
	run(t, func(w *world) {
		node, _ := w.nodeAndSpare()
		w.api.Delete(w.pool())
		w.settle()
		w.requireAtRest(1, 0)
		assert.Contains(t, w.poolSays(v1alpha1.ConditionDeleting, "WaitingForMachines"), node.Name)

		w.hub.holdDrain = true
		w.scale(0)
		w.settle()
		assert.False(t, w.agentOf(node).Spec.Approved)
		w.requireRunning(node)

		w.hub.holdDrain = false
		w.settle()
		w.requireNothingLeft()
	})
}

func TestRetainKeepsAndReusesVMs(t *testing.T) {
	run(t, func(w *world) {
		w.apply(retain)
		w.scaleTo(2)
		assert.Equal(t, countsOfNodes(2), w.pool().Status.Counts)
		w.scale(0)
		w.settle()
		w.requireAtRest(0, 2)
		assert.Equal(t, v1alpha1.Counts{MatchingAgents: 2, AvailableAgents: 2, VMs: 2}, w.pool().Status.Counts)
		w.scale(1)
		w.settle()
		w.requireAtRest(1, 1)

		w.api.Delete(w.pool())
		w.settle()
		assert.Nil(t, w.pool())
		w.requireCensus(census{Machines: 1, Nodes: 1, VMs: 2, PoweredOn: 2, Agents: 2, FreeAgents: 1})
		assert.Equal(t, 2, w.cloud.Count("Create"))
		assert.Zero(t, w.cloud.Count("PowerOff"))
		assert.Len(t, w.cloud.Images(), 1)
	})
}

func TestDisabledDeletionsKeepEveryVM(t *testing.T) {
	run(t, func(w *world) {
		w.product.env.NoDeletions = true
		w.nodeAndSpare()
		w.edit(spares(0))
		w.edit(moreCPUs)
		w.edit(rollingUpdate)
		w.settle()
		assert.Contains(t, w.poolSays(v1alpha1.ConditionRollingOut, "Waiting"), "--disable-deletions")
		w.requireAtRest(1, 1)

		w.scale(0)
		w.api.Delete(w.pool())
		w.settle()
		w.poolSays(v1alpha1.ConditionDeleting, "DeletionsDisabled")
		assert.Contains(t, w.events.messages("DeletionsDisabled"), "the VM is kept")
		w.requireCensus(census{VMs: 2, PoweredOn: 2, Agents: 2, Members: 2})
		assert.Zero(t, w.cloud.Count("PowerOff"))

		w.product.env.NoDeletions = false
		w.settle()
		w.requireNothingLeft()
	})
}

func TestTheDeletionOfAPoolWaitsForAMissingSecret(t *testing.T) {
	run(t, func(w *world) {
		spare := w.spare()
		w.api.Delete(&corev1.Secret{ObjectMeta: named("credentials")})
		w.api.Delete(w.pool())
		w.settle()
		w.poolSays(v1alpha1.ConditionDeleting, "SecretNotFound")
		w.requireRunning(spare)

		w.create(&corev1.Secret{ObjectMeta: named("credentials")})
		w.settle()
		w.requireNothingLeft()
	})
}
