package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/internal/platform/fake"
)

func TestTheBrakeStopsAReleaseThatWaitsInThePlatformsQueue(t *testing.T) {
	for name, brake := range map[string]func(*poolResource){"pause": paused, "retain": retain} {
		for _, queued := range []string{"PowerOff", "Detach"} {
			t.Run(name+" during "+queued, func(t *testing.T) {
				run(t, func(w *world) {
					node := w.node()
					w.cloud.AttachVolume(node)
					w.onCall(queued, func() { w.edit(brake) })
					w.scale(0)
					w.pass(10 * time.Minute)
					require.Equal(t, 1, w.cloud.Count(queued))
					assert.True(t, w.exists(node))
					assert.Zero(t, w.cloud.Count("Destroy"))
					if queued == "PowerOff" {
						assert.Zero(t, w.cloud.Count("Detach"))
					}
				})
			})
		}
	}
}

// surplusWithoutAgent returns a running VM that has no Agent yet and is about to be released.
func (w *world) surplusWithoutAgent() *fake.VM {
	w.autoApprove(map[string]string{poolLabel: poolName})
	w.hub.neverRegister = true
	w.apply(spares(1), ceiling(1))
	w.edit(spares(0))
	return w.onlyVM()
}

func TestAnAgentThatRegistersDuringAQueuedPowerOffIsFencedAtOnce(t *testing.T) {
	run(t, func(w *world) {
		vm := w.surplusWithoutAgent()
		w.onCall("PowerOff", func() {
			w.hub.neverRegister = false
			w.hub.reconcile()
			require.True(t, w.agentOf(vm).Free())
			w.planOnly()
			w.scale(1)
			w.hub.reconcile()
			assert.True(t, w.agentOf(vm).Fenced())
		})
		w.settle()
		assert.False(t, w.exists(vm))
		w.requireAtRest(1, 0)
	})
}

func TestAVMThatIsBoundDuringItsPowerOffIsStartedAgain(t *testing.T) {
	run(t, func(w *world) {
		vm := w.surplusWithoutAgent()
		w.onCall("PowerOff", func() {
			w.hub.neverRegister = false
			w.scale(1)
			w.hub.reconcile()
		})
		w.settle()
		assert.Same(t, vm, w.onlyVM())
		w.requireAtRest(1, 0)
		// Nothing can recall a power-off that has been sent.
		require.Len(t, w.harm, 1)
		w.harm = nil
	})
}

func TestAPowerOffThatOutlivesItsReleaseIsUndoneOnce(t *testing.T) {
	run(t, func(w *world) {
		vm := w.surplusWithoutAgent()
		w.failCalls(func(call fake.Call) bool { return call.Method == "PowerOff" })
		w.until("the power-off has been sent", func() bool { return w.memberOf(vm).Status.Progress.PowerOffSentAt != nil })
		w.hub.neverRegister = false
		w.scale(1)
		w.settle()
		w.requireAtRest(1, 0)

		// The call that seemed to have failed was only waiting.
		vm.PoweredOn = false
		w.settle()
		w.requireRunning(vm)
		w.requireReady()
		assert.Contains(t, w.events.messages("VMRestarted"), vm.Name)

		vm.PoweredOn = false
		w.settle()
		assert.False(t, vm.PoweredOn, "this time it was a person")
	})
}

func TestAVolumeThatIsAttachedDuringADetachSurvives(t *testing.T) {
	run(t, func(w *world) {
		node := w.node()
		first := w.cloud.AttachVolume(node)
		var second *fake.Disk
		w.onCall("Detach", func() { second = w.cloud.AttachVolume(node) })
		w.scaleTo(0)
		assert.False(t, first.Erased || second.Erased)
	})
}
