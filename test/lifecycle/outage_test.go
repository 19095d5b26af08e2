package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform/fake"
)

// longCreate is far longer than the product waits for a create call to reach the platform.
const longCreate = 5 * time.Minute

// crashInCreate kills the product while the platform is still working on its create call.
func (w *world) crashInCreate() {
	w.t.Helper()
	w.apply()
	w.cloud.CreateTakes = longCreate
	crash := w.sabotage(func(write string) bool { return write == "platform Create" }, crashes)
	w.scale(1)
	w.until("the product has crashed", func() bool { return crash.struck })
	require.Empty(w.t, w.cloud.VMs())
	crash.restart()
}

func TestACrashDuringALongCreateMakesNoSecondVM(t *testing.T) {
	run(t, func(w *world) {
		w.crashInCreate()
		w.settle()
		w.requireAtRest(1, 0)
		assert.Equal(t, 1, w.cloud.Count("Create"))
	})
}

func TestAPoolThatIsDeletedDuringALongCreateLeavesNoVM(t *testing.T) {
	run(t, func(w *world) {
		w.crashInCreate()
		w.removeMachines()
		w.api.Delete(w.pool())
		w.settle()
		w.pass(longCreate)
		w.requireNothingLeft()
		assert.Equal(t, 1, w.cloud.Count("Destroy"))
	})
}

func TestMachinesThatWentWhileTheProductWasDownLoseTheirVMs(t *testing.T) {
	run(t, func(w *world) {
		w.apply()
		w.scaleTo(2)
		w.removeMachines()
		w.settle()
		w.requireAtRest(0, 0)
		w.requireReady()
		assert.Equal(t, 2, w.cloud.Count("Create"))
	})
}

func TestSilenceIsNoProofThatAVMIsGone(t *testing.T) {
	run(t, func(w *world) {
		node := w.node()
		w.cloud.Before = func(fake.Call) error { return fake.Unreachable() }
		w.scale(0)
		w.settle()
		w.poolSays(v1alpha1.ConditionVsphereReady, "PlatformUnreachable")
		w.memberSays(node, v1alpha1.ConditionReleasing, "PlatformUnreachable")

		w.cloud.Before = nil
		w.settle()
		w.requireAtRest(0, 0)
		w.requireReady()
	})
}
