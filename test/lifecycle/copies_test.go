package lifecycle

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub/memory"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/fake"
	"github.com/poolforge/poolforge/internal/vm"
)

func TestARetriedDestroyLeavesARestoredCopyAlone(t *testing.T) {
	for name, c := range map[string]struct{ firstRelease, unmarked bool }{
		"a copy with the marker":        {},
		"a copy without it":             {unmarked: true},
		"a record of the first release": {firstRelease: true},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w *world) {
				node := w.node()
				restored := w.cloud.Copy(node, node.Name)
				if c.unmarked {
					restored.Marker = platform.Marker{}
				}
				w.loseReplyOnce("Destroy")
				w.scale(0)
				w.until("the VM is gone", func() bool { return !w.exists(node) })
				if c.firstRelease {
					w.forgetIdentity(node)
				}
				w.settle()
				assert.Empty(t, w.members())
				assert.Same(t, restored, w.onlyVM())
				assert.False(t, restored.Disks[0].Erased)
			})
		})
	}
}

func TestAVMThatIsRegisteredAgainIsFollowedAndItsCopyIsNot(t *testing.T) {
	for _, firstRelease := range []bool{false, true} {
		run(t, func(w *world) {
			node := w.node()
			restored := w.cloud.Copy(node, node.Name)
			node.Name = "renamed"
			w.cloud.Reregister(node)
			if firstRelease {
				w.forgetIdentity(node)
			}
			w.settle()
			assert.Equal(t, node.ID, w.memberOf(node).Status.Record.ID)
			assert.Equal(t, node.InstanceUUID, w.memberOf(node).Status.Record.InstanceUUID)
			w.poolSays(v1alpha1.ConditionStrayVMs, "NoVsphereAgent")

			w.scale(0)
			w.settle()
			assert.Same(t, restored, w.onlyVM())
		})
	}
}

func TestAVMWhoseIDAndInstanceUUIDDisagreeIsHeld(t *testing.T) {
	run(t, func(w *world) {
		node := w.node()
		node.InstanceUUID = "changed"
		w.scale(0)
		w.settle()
		assert.True(t, node.PoweredOn)
		assert.Contains(t, w.memberSays(node, v1alpha1.ConditionReleasing, "IdentityUnproven"), "set status.record.instanceUUID to changed")
		w.poolSays(v1alpha1.ConditionVMsHealthy, "IdentityUnproven")

		memory.Edit(w.api, w.memberOf(node), func(member *v1alpha1.VsphereAgent) { member.Status.Record.InstanceUUID = "changed" })
		w.settle()
		w.requireAtRest(0, 0)
	})
}

func TestASpareWhoseBIOSUUIDChangedIsKeptAsANode(t *testing.T) {
	run(t, func(w *world) {
		w.autoApprove(map[string]string{poolLabel: poolName})
		vm := w.spare(ceiling(1))
		w.changeBIOSUUID(vm)
		w.product.down = true
		w.scale(1)
		w.until("the VM is a node", func() bool { return w.census().Nodes == 1 })
		require.Len(t, w.agents(), 2)

		// The release runs before any survey has seen the new UUID.
		w.api.Delete(w.memberOf(vm))
		w.product.down = false
		w.pass(time.Hour)
		assert.True(t, w.exists(vm) && vm.PoweredOn)
		assert.Equal(t, v1alpha1.PhaseBound, w.memberOf(vm).Status.VM.Phase)

		w.edit(spares(0))
		w.scaleTo(0)
	})
}

func TestASpareWhoseBIOSUUIDChangedGetsItsNewAgentApproved(t *testing.T) {
	run(t, func(w *world) {
		vm := w.spare()
		w.changeBIOSUUID(vm)
		w.settle()
		assert.Same(t, vm, w.onlyVM())
		assert.True(t, w.agentOf(vm).Free())
	})
}

func TestCopiesThatCannotBeToldApartAreNotAdopted(t *testing.T) {
	run(t, func(w *world) {
		node := w.node()
		first := w.cloud.Copy(node, node.Name)
		w.cloud.Copy(node, node.Name+"-restored")
		w.cloud.Remove(node)
		w.restoreMembers(false)
		w.settle()
		assert.Contains(t, w.memberSays(first, v1alpha1.ConditionVMRunning, "AmbiguousVM"), first.InstanceUUID)
		assert.Len(t, w.cloud.VMs(), 2)
		assert.Zero(t, w.cloud.Count("Mark"))
	})
}

func TestARestoredRecordTakesACopyOnlyOnAPersonsWord(t *testing.T) {
	run(t, func(w *world) {
		node := w.node()
		restored := w.cloud.Copy(node, node.Name)
		restored.PoweredOn = true
		w.cloud.Remove(node)
		w.restoreMembers(false)
		w.pass(time.Hour)
		assert.Contains(t, w.memberSays(restored, v1alpha1.ConditionVMRunning, "IdentityUnproven"), restored.InstanceUUID)
		assert.Zero(t, w.cloud.Count("Mark"))
		w.requireRunning(restored)

		memory.Edit(w.api, w.memberOf(restored), func(member *v1alpha1.VsphereAgent) {
			member.Status.Record.InstanceUUID = restored.InstanceUUID
		})
		w.settle()
		assert.Same(t, restored, w.onlyVMIn(v1alpha1.PhaseBound))
		w.requireAtRest(1, 0)
	})
}

func TestAnotherHubsVMOfTheSameNameIsLeftAlone(t *testing.T) {
	for _, theirHub := range []string{"", "other"} {
		run(t, func(w *world) {
			w.apply()
			w.scale(1)
			w.hub.reconcile()
			w.planOnly()
			name := w.members()[0].Name
			marker := platform.Marker{UID: "theirs", Name: name, Pool: namespace + "/" + poolName, Hub: theirHub, Disks: 1}
			theirs := w.cloud.Add(fake.VM{Name: name, BIOSUUID: uuid.NewString(), Marker: marker, PoweredOn: true})
			time.Sleep(vm.OldListing)
			w.settle()
			assert.Equal(t, 1, w.census().Nodes)
			assert.Equal(t, marker, theirs.Marker)
			reported := meta.FindStatusCondition(w.pool().Status.Conditions, v1alpha1.ConditionStrayVMs) != nil
			assert.Equal(t, theirHub == "", reported, "only a VM that names no hub may be ours")
		})
	}
}

func TestTheHubsNameSurvivesARestoreOntoAnotherCluster(t *testing.T) {
	run(t, func(w *world) {
		node := w.node()
		name := node.Marker.Hub
		require.NotEmpty(t, name)

		system := find[*corev1.Namespace](w, metav1.NamespaceSystem)
		w.replaceObject(system, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: system.Name}})
		w.replaceObject(w.pool(), newPool(poolName))
		w.restoreMembers(false)
		w.scaleTo(2)
		for _, vm := range w.cloud.VMs() {
			assert.Equal(t, name, vm.Marker.Hub)
		}
		w.scaleTo(0)
	})
}

func TestMarkersOfRecordedVMsAreRewrittenWithTheHubsName(t *testing.T) {
	run(t, func(w *world) {
		node := w.node()
		generated := node.Marker.Hub
		w.forgetIdentity(node)
		w.settle()
		assert.Equal(t, generated, node.Marker.Hub)

		w.product.hubID = "east"
		w.settle()
		assert.Equal(t, "east", node.Marker.Hub)
		w.scaleTo(0)
	})
}
