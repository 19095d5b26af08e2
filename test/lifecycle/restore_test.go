package lifecycle

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/fake"
)

// asRestored is what a backup keeps of an object's metadata.
func asRestored(saved metav1.ObjectMeta) metav1.ObjectMeta {
	restored := named(saved.Name)
	restored.Labels = saved.Labels
	restored.Annotations = saved.Annotations
	restored.Finalizers = saved.Finalizers
	return restored
}

func (w *world) restorePool(withStatus bool) {
	saved := w.pool()
	w.erase(saved)
	restored := &poolResource{ObjectMeta: asRestored(saved.ObjectMeta), Spec: saved.Spec}
	if withStatus {
		restored.Status = saved.Status
	}
	w.create(restored)
}

func (w *world) restoreMembers(withStatus bool) {
	for _, saved := range w.members() {
		w.erase(saved)
		restored := &v1alpha1.VsphereAgent{ObjectMeta: asRestored(saved.ObjectMeta), Spec: saved.Spec}
		if withStatus {
			restored.Status = saved.Status
		}
		w.create(restored)
	}
}

func TestARestoreFromBackupKeepsEveryVM(t *testing.T) {
	for name, backup := range map[string]struct{ pool, status bool }{
		"everything":     {pool: true, status: true},
		"without status": {pool: true},
		"records alone":  {},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w *world) {
				node, spare := w.nodeAndSpare()
				node.Name = "renamed"
				if backup.pool {
					w.restorePool(backup.status)
				}
				w.restoreMembers(backup.status)
				w.settle()
				w.memberSays(node, v1alpha1.ConditionAgentUsable, "AgentBound")
				w.memberSays(spare, v1alpha1.ConditionAgentUsable, "AgentAvailable")
				w.requireAtRest(1, 1)
				assert.Zero(t, w.cloud.Count("PowerOff"))

				w.edit(spares(0))
				w.scaleTo(0)
				assert.Equal(t, 2, w.cloud.Count("Create"))
			})
		})
	}
}

func TestAMarkerAloneNeverDestroys(t *testing.T) {
	run(t, func(w *world) {
		w.apply(discoveryTimeout("10s"))
		stray := w.cloud.Add(fake.VM{
			Name: "stray", BIOSUUID: foreignUUID, PoweredOn: true,
			Marker: platform.Marker{UID: "lost", Name: "stray", Pool: namespace + "/" + poolName},
		})
		w.settle()
		assert.Contains(t, w.poolSays(v1alpha1.ConditionStrayVMs, "NoVsphereAgent"), "marker but have no VsphereAgent, and are left alone: stray")

		w.create(recordByHand("stray"))
		w.settle()
		w.memberSays(stray, v1alpha1.ConditionProvisioned, "Adopted")
		w.memberSays(stray, v1alpha1.ConditionAgentUsable, "DiscoveryTimeout")

		w.api.Delete(w.pool())
		w.settle()
		assert.Nil(t, w.pool())
		w.requireRunning(stray)
		w.requireNoVMMade()
	})
}

func TestANodeWhoseRecordWasErasedIsReported(t *testing.T) {
	run(t, func(w *world) {
		node := w.node()
		w.erase(w.memberOf(node))
		w.settle()
		assert.Contains(t, w.poolSays(v1alpha1.ConditionStrayVMs, "NoVsphereAgent"), node.Name)

		w.api.Delete(w.pool())
		w.settle()
		assert.Nil(t, w.pool())
		w.requireRunning(node)
	})
}
