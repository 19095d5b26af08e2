package lifecycle

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/fake"
)

// foreignUUID is the BIOS UUID of a VM that somebody else made.
const foreignUUID = "22222222-0000-4000-8000-000000000000"

func TestAForeignVMOfTheSameNameIsLeftAlone(t *testing.T) {
	run(t, func(w *world) {
		w.apply()
		var foreign *fake.VM
		w.beforeRequest("status", "VsphereAgent", func() {
			foreign = w.cloud.Add(fake.VM{Name: w.members()[0].Name, BIOSUUID: foreignUUID})
		})
		w.scale(1)
		w.settle()
		require.NotSame(t, foreign, w.onlyVMIn(v1alpha1.PhaseBound))

		w.scale(0)
		w.api.Delete(w.pool())
		w.settle()
		assert.Nil(t, w.pool())
		require.Same(t, foreign, w.onlyVM())
		assert.False(t, foreign.PoweredOn)
		assert.Zero(t, foreign.Marker)
	})
}

func TestLookalikesOfAVanishedVMAreLeftAlone(t *testing.T) {
	run(t, func(w *world) {
		node := w.node()
		w.cloud.Remove(node)
		lookalikes := []*fake.VM{
			w.cloud.Add(fake.VM{Name: node.Name, BIOSUUID: foreignUUID, Marker: node.Marker}),
			w.cloud.Add(fake.VM{Name: "same-uuid", BIOSUUID: node.BIOSUUID, Marker: platform.Marker{UID: "other", Pool: "other/pool"}}),
		}
		w.scale(0)
		w.settle()
		assert.Empty(t, w.members())
		assert.Equal(t, lookalikes, w.cloud.VMs())
	})
}

func TestRenamedVMsAreStillFound(t *testing.T) {
	run(t, func(w *world) {
		node, spare := w.nodeAndSpare()
		node.Name = "renamed-node"
		spare.Name = "renamed-spare"
		w.settle()
		w.requireReady()
		w.requireRunning(node, spare)

		w.edit(spares(0))
		w.scaleTo(0)
		assert.Equal(t, 2, w.cloud.Count("Create"))
	})
}

func TestAnotherServerDoesNotMakeVMsLookGone(t *testing.T) {
	run(t, func(w *world) {
		node, spare := w.nodeAndSpare()
		other := fake.New()
		other.Address = "other.example"
		w.product.env.Drivers[hub.VSphere] = other
		w.settle()
		w.memberSays(node, v1alpha1.ConditionVMRunning, "ServerChanged")
		w.memberSays(spare, v1alpha1.ConditionVMRunning, "ServerChanged")
		w.requireAtRest(1, 1)
		assert.Empty(t, other.VMs())

		w.edit(spares(0))
		w.settle()
		w.memberSays(spare, v1alpha1.ConditionReleasing, "ServerChanged")

		w.product.env.Drivers[hub.VSphere] = w.cloud
		w.settle()
		w.requireAtRest(1, 0)
		w.requireRunning(node)
	})
}
