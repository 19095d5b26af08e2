package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform/fake"
	"github.com/poolforge/poolforge/internal/problem"
)

func ejectAfterInstall(pool *poolResource) { pool.Spec.ISO.EjectAfterInstall = true }

func TestTheISOIsEjectedOnlyOnceTheHostIsInstalled(t *testing.T) {
	run(t, func(w *world) {
		w.hub.holdInstall = true
		w.scale(1)
		w.apply(ejectAfterInstall)
		vm := w.onlyVMIn(v1alpha1.PhaseBound)
		require.NotEmpty(t, vm.Image)

		w.hub.holdInstall = false
		w.settle()
		w.memberSays(vm, v1alpha1.ConditionISOEjected, "Ejected")
		assert.Empty(t, vm.Image)
		w.requireRunning(vm)
	})
}

func TestNothingIsEjectedDuringARelease(t *testing.T) {
	run(t, func(w *world) {
		vm := w.node()
		w.hub.holdDrain = true
		w.scale(0)
		w.settle()
		w.memberSays(vm, v1alpha1.ConditionAgentUsable, "MachineDeleting")
		w.edit(ejectAfterInstall)
		w.settle()
		w.requireReady()

		w.hub.holdDrain = false
		w.settle()
		w.requireAtRest(0, 0)
		assert.Zero(t, w.cloud.Count("Eject"))
		assert.Equal(t, 1, w.cloud.Count("Destroy"))
	})
}

func TestARefusedEjectionBacksOff(t *testing.T) {
	run(t, func(w *world) {
		var attempts []time.Time
		w.cloud.Before = func(call fake.Call) error {
			if call.Method != "Eject" {
				return nil
			}
			attempts = append(attempts, time.Now())
			return problem.Config("NoPermission", "the account may not change the drive")
		}
		vm := w.node(ejectAfterInstall)
		w.until("four ejections were refused", func() bool { return len(attempts) == 4 })
		w.memberSays(vm, v1alpha1.ConditionISOEjected, "NoPermission")
		assert.GreaterOrEqual(t, attempts[1].Sub(attempts[0]), 30*time.Second)
		assert.GreaterOrEqual(t, attempts[2].Sub(attempts[1]), time.Minute)
		assert.GreaterOrEqual(t, attempts[3].Sub(attempts[2]), 2*time.Minute)

		w.cloud.Before = nil
		w.until("the ISO is ejected", func() bool { return vm.Image == "" })
		w.memberSays(vm, v1alpha1.ConditionISOEjected, "Ejected")
		assert.Nil(t, w.memberOf(vm).Status.Record.EjectRetryAt)
	})
}

func TestAVMThatMissesTheISOHasItUploadedAgain(t *testing.T) {
	run(t, func(w *world) {
		w.apply(func(pool *poolResource) { pool.Spec.ISO.CheckInterval = "24h" })
		w.cloud.DropImage(w.pool().Status.ISO.Path)
		w.afterCall("Create", func() { assert.Len(t, w.cloud.Images(), 1) })
		w.scaleTo(1)
		assert.Equal(t, 1, w.cloud.Count("Create"))
	})
}

func TestNewVMsBootTheOldISOWhileTheNewOneFails(t *testing.T) {
	run(t, func(w *world) {
		w.apply()
		good := w.pool().Status.ISO.Path
		w.publishNewISO()
		// This is what the package images records of a bad download.
		world, err := w.product.env.ReadWorld(t.Context(), w.product.env.Hub.Live, hub.VSphere.ViewPool(w.pool()).Key())
		require.NoError(t, err)
		w.edit(func(pool *poolResource) {
			pool.Status.ISO.Failure = world.ISO().Failed(time.Now().Add(time.Hour), false)
		})
		w.scaleTo(1)
		assert.Equal(t, good, w.onlyVM().Image)
	})
}
