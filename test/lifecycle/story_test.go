package lifecycle

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
)

func TestAPoolGrowsAndShrinksAndLeavesNothing(t *testing.T) {
	run(t, func(w *world) {
		w.apply(func(pool *poolResource) { pool.Spec.VSphere.AntiAffinity = true })
		w.scaleTo(5)
		w.poolSays(v1alpha1.ConditionReady, "Ready")
		w.poolSays(v1alpha1.ConditionHostsShared, "MoreVMsThanHosts")
		for _, vm := range w.cloud.VMs() {
			assert.True(t, vm.Prepared)
			assert.Equal(t, vm.Name, w.agentOf(vm).Spec.Hostname)
			assert.Equal(t, v1alpha1.PhaseBound, w.memberOf(vm).Status.VM.Phase)
		}
		w.scaleTo(2)
		key := hub.VSphere.ViewPool(w.pool()).Key()
		assert.Len(t, w.cloud.KeptApart(key), 2)
		w.scaleTo(0)
		assert.Equal(t, 5, w.cloud.Count("Create"))

		w.api.Delete(w.pool())
		w.settle()
		assert.Nil(t, w.pool())
		assert.Empty(t, w.cloud.Images())
		assert.Empty(t, w.cloud.KeptApart(key))
		assert.Empty(t, w.product.failures)
	})
}
