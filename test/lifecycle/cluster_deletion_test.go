package lifecycle

import (
	"testing"
	"time"

	hypershift "github.com/openshift/hypershift/api/hypershift/v1beta1"
	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform/fake"
)

// deleteNodePool also deletes the Machines, as HyperShift does.
func (w *world) deleteNodePool() {
	w.api.Delete(&hypershift.NodePool{ObjectMeta: named(poolName)})
	for _, machine := range w.machines() {
		w.api.Delete(machine)
	}
}

func TestADeletedClusterLosesItsVMsOneOwnerAtATimeAndACloneStays(t *testing.T) {
	run(t, func(w *world) {
		node, spare := w.nodeAndSpare()
		clone := w.cloud.Add(fake.VM{Name: node.Name, BIOSUUID: "22222222-0000-4000-8000-000000000000", Marker: node.Marker, PoweredOn: true})
		w.settle()
		assert.Contains(t, w.poolSays(v1alpha1.ConditionStrayVMs, "NoVsphereAgent"), clone.Name)

		w.api.Delete(&hypershift.HostedCluster{ObjectMeta: named("demo")})
		w.pass(time.Hour)
		w.poolSays(v1alpha1.ConditionDemandFound, "HostedClusterNotFound")
		w.requireRunning(node, spare, clone)

		w.deleteNodePool()
		w.settle()
		assert.False(t, w.exists(node), w.describe())
		w.requireRunning(spare, clone)

		w.api.Delete(w.pool())
		w.settle()
		assert.Nil(t, w.pool())
		w.requireCensus(census{VMs: 1, PoweredOn: 1})
		w.requireRunning(clone)
	})
}
